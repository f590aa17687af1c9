"""Seeded property tests of answer validation and cache keys."""

import math

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gb_orchestration.models.calls import Call, Chat, Judgement, cache_keys
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.questions import Answer, InvalidAnswer, Question, checked_answers

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=80)
texts = st.text('ab"\\,{é', min_size=1, max_size=3)
options = st.lists(texts, min_size=2, max_size=6, unique=True)
questions = st.one_of(
    st.just(Question(type="noul", instructions="?")),
    options.map(lambda levels: Question(type="score", instructions="?", criteria=levels)),
    options.map(lambda names: Question(type="choice", instructions="?", criteria=dict.fromkeys(names))),
)
no_probability = st.sampled_from([math.nan, math.inf, -0.1, 1.7, None, "0.5", True, [0.5]])


@st.composite
def distributions(draw):
    question = draw(questions)
    weights = [draw(st.integers(1, 1000)) for _ in question.labels]
    pairs = [(label, weight / sum(weights)) for label, weight in zip(question.labels, weights, strict=True)]
    return question, dict(draw(st.permutations(pairs)))


def checked(question, probabilities, **more):
    return checked_answers({"q": question}, {"q": Answer(probabilities, "native", **more)})["q"]


@seeded
@given(distributions(), st.sampled_from([2, 3, 17]), no_probability)
def test_a_rounded_distribution_is_stored_as_given_in_label_order(drawn, digits, confidence):
    question, probabilities = drawn
    rounded = {label: round(p, digits) for label, p in probabilities.items()}
    stored = checked(question, rounded, confidence=confidence)
    assert stored["p"] == [rounded[label] for label in question.labels]
    assert question.type == "noul" or 0 <= stored["confidence"] <= 1 + 1e-9


@seeded
@given(distributions(), no_probability, st.floats(0, 0.9) | st.floats(1.1, 3))
def test_any_damage_to_a_distribution_is_refused(drawn, bad, scale):
    question, probabilities = drawn
    first = next(iter(probabilities))
    scaled = {label: p * scale for label, p in probabilities.items()}
    for damaged in (probabilities | {first: bad}, probabilities | {"AB": 0.0}, scaled, {}):
        with pytest.raises(InvalidAnswer):
            checked(question, damaged)
    with pytest.raises(InvalidAnswer):
        checked(question, probabilities, choice="Both")
    with pytest.raises(InvalidAnswer):
        checked_answers({"q": question, "other": question}, {"q": Answer(probabilities, "native")})


def key(request, salt="", item="0", **fields):
    return cache_keys(Profile(**{"provider": "openai", "model": "m"} | fields))(Call("stage", item, request, salt=salt))


states = st.recursive(texts | st.integers(0, 2) | st.none(), lambda inner: st.dictionaries(texts, inner), max_leaves=3)
requests = st.builds(Judgement, states, st.dictionaries(texts, questions, min_size=1, max_size=2)) | st.builds(
    Chat,
    st.lists(st.fixed_dictionaries({"role": st.sampled_from(["system", "user"]), "content": texts}), max_size=2),
    max_tokens=st.integers(1, 2),
    web_search=st.booleans(),
)


@seeded
@given(st.lists(st.tuples(requests, texts), min_size=2, max_size=4))
def test_only_equal_requests_share_a_key(asked):
    assert len({key(request, salt) for request, salt in asked}) == len(set(map(repr, asked)))


@seeded
@given(requests)
def test_the_key_covers_what_can_change_an_answer_and_nothing_else(request):
    changes = [{}, {"model": "n"}, {"provider": "anthropic"}, {"mode": "decisions"}, {"temperature": 0}]
    changes += [{"base_url": "http://127.0.0.1:1"}, {"reasoning": "low"}, {"max_tokens": 9}, {"weights_sha256": "0"}]
    assert len({key(request, **change) for change in changes} | {key(request, "salt")}) == len(changes) + 1
    fetching = {"concurrency": 1, "timeout": 1, "max_attempts": 1, "batch": True, "price_input": 9, "api_key_env": "K"}
    assert key(request) == key(request, item="1", requests_per_minute=1, **fetching)


@seeded
@given(options, states)
def test_the_order_of_options_a_word_or_a_variable_each_change_the_key(names, state):
    def asked(state, instructions, names):
        question = Question(type="choice", instructions=instructions, criteria=dict.fromkeys(names))
        return key(Judgement(state, {"q": question}))

    keys = {
        asked(state, "?", names),
        asked(state, "?", names[::-1]),
        asked(state, "!", names),
        asked([state], "?", names),
    }
    assert len(keys) == 4
    assert asked(orjson.loads(orjson.dumps(state)), "?", names) in keys


def test_an_endpoint_from_the_environment_changes_the_key(monkeypatch):
    before = key(Chat([]))
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1")
    assert key(Chat([])) != before
