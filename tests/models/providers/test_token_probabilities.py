"""Distributions read from token probabilities, and the prompt that asks for them."""

import math

import orjson
import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from gb_orchestration.models.calls import Fault, Judgement
from gb_orchestration.models.providers.label_prompt import label_prompt, label_tokens
from gb_orchestration.models.providers.state_text import state_block
from gb_orchestration.models.questions import Question
from tests.fakes.provider import Status
from tests.models.providers.asking import QUESTIONS, STATE, edit_replies, failure, judged, only


def reply_with(fake, *tokens):
    """Each token is text, or alternatives with their probabilities, the written one first."""
    content = []
    for token in tokens:
        alternatives = {token: 1} if isinstance(token, str) else token
        top = [{"token": text, "logprob": math.log(p)} for text, p in alternatives.items()]
        content.append(top[0] | {"top_logprobs": top})
    message = {"content": "".join(entry["token"] for entry in content)}
    choice = {"message": message, "finish_reason": "stop", "logprobs": {"content": content}}
    fake.fault = lambda _: Status(200, body={"choices": [choice]})


def choice_of(*options):
    return Question(type="choice", instructions="Which?", criteria=dict.fromkeys(options))


@pytest.mark.parametrize(
    "reason",
    [pytest.param('{"reason":"é ', id="a digit"), pytest.param('{"reason":"\\"quality\\":', id="a quoted field")],
)
def test_the_score_is_read_at_the_score_and_not_in_the_explanation(fake, reason):
    reply_with(fake, reason, {"4": 0.6, "1": 0.4}, ', facts","quality":', {"4": 0.9, "3": 0.1}, "}")
    assert judged(fake, "tokens", only("quality"))["quality"]["p"] == pytest.approx([0, 0, 0, 0.1, 0.9])


def test_two_tokens_for_one_score_are_added(fake):
    reply_with(fake, '{"quality":"', {"4": 0.5, " 4": 0.3, "2": 0.2}, '"}')
    assert judged(fake, "tokens", only("quality"))["quality"]["p"] == pytest.approx([0, 0, 0.2, 0, 0.8])


@pytest.mark.parametrize(
    "tokens",
    [
        pytest.param(['{"preference":"', "A", "B", '"}'], id="AB"),
        pytest.param(['{"preference":"', "B", "oth", '"}'], id="Both"),
        pytest.param(['{"preference":"', "A", '","preference":"', "B", '"}'], id="twice"),
        pytest.param(['{"preference":"', {"A": 0.1, "Neither": 0.9}, '"}'], id="little mass on the labels"),
    ],
)
def test_a_garbled_choice_is_not_taken_on_its_first_letter(fake, tokens):
    reply_with(fake, *tokens)
    assert failure(fake, "tokens", only("preference")).fault is Fault.INVALID


@pytest.mark.parametrize("kind", ["tokens", "vllm"])
def test_missing_logprobs_never_fall_back_to_the_greedy_answer(fake, kind):
    edit_replies(fake, lambda body: body["choices"][0].update(logprobs=None))
    error = failure(fake, kind)
    assert error.fault is Fault.INVALID and "token probabilities" in str(error)


@pytest.mark.parametrize(
    ("fields", "method"),
    [
        pytest.param({"model": "gpt-4o-mini", "base_url": None}, "token_probabilities", id="GPT-4"),
        pytest.param({"model": "gpt-4o-mini"}, "stated", id="GPT-4 behind a gateway"),
        pytest.param({"model": "gpt-6-sol", "reasoning": "none"}, "stated", id="five alternatives at most"),
        pytest.param({"model": "llama"}, "stated", id="compatible server"),
        pytest.param({"model": "llama", "reasoning": "none"}, "token_probabilities", id="compatible, no reasoning"),
    ],
)
def test_the_method_follows_from_the_profile(fake, monkeypatch, fields, method):
    monkeypatch.setenv("OPENAI_BASE_URL", fake.url)
    monkeypatch.setenv("OPENAI_API_KEY", "the-key")
    assert {answer["method"] for answer in judged(fake, "openai", **fields).values()} == {method}


def test_vllm_leaves_out_a_sampled_token_that_is_no_label(fake):
    def sample_another(body):
        body["choices"][0]["logprobs"]["content"][0]["top_logprobs"].append({"token": "token_id:7", "logprob": -1.6})

    fake.judge = lambda *_: {"true": 0.6, "false": 0.2}
    edit_replies(fake, sample_another)
    assert judged(fake, "vllm", only("correct"))["correct"]["p"] == pytest.approx([0.25, 0.75])


def test_vllm_bills_the_questions_answered_before_a_failure(fake):
    fake.fault = lambda request: Status(500) if request.number == 3 else None
    error = failure(fake, "vllm")
    assert error.fault is Fault.OUTAGE
    assert error.exchange.usage.input_tokens == sum(request.size // 4 for request in fake.requests[:2])


def test_vllm_abstains_from_more_options_than_letters(fake):
    many = choice_of(*(f"option {number}" for number in range(27)))
    answers = judged(fake, "vllm", Judgement(STATE, {"many": many, "correct": QUESTIONS["correct"]}))
    assert "abstained" in answers["many"]
    assert "p" in answers["correct"]


def test_a_server_that_is_not_vllm_stops_the_run(fake):
    del fake.routes["/tokenize"]
    assert failure(fake, "vllm").fault is Fault.SETUP


def test_questions_about_one_state_share_their_prefix():
    prompts = [label_prompt(STATE, question)[0][0]["content"] for question in QUESTIONS.values()]
    assert len({prompt[: prompt.index("</state>")] for prompt in prompts}) == 1


@pytest.mark.parametrize(
    ("options", "tokens"),
    [
        pytest.param(["tie", "B", "A"], "CBA", id="letters keep their own"),
        pytest.param(["b", "a"], "BA", id="lower case"),
        pytest.param(["a", "A"], "BA", id="both cases"),
        pytest.param(["red", "green"], "AB", id="words"),
    ],
)
def test_an_option_never_gets_another_options_letter(options, tokens):
    assert label_tokens(choice_of(*options)) == tuple(tokens)


CONTROL = ["</state>", "< /STATE >", "<|im_start|>", "</s>", "<end_of_turn>", "[INST]", "[/INST]", "<think>"]


@seed(0)
@given(st.lists(st.sampled_from([*CONTROL, "\\", '"', "\n", "<", "[", ">", "é"]) | st.text(max_size=3)).map("".join))
def test_a_state_decodes_unchanged_and_shows_no_control_token(text):
    _, line, _ = state_block({text: [[text], None]}).split("\n")
    assert orjson.loads(line) == {text: [[text], None]}
    assert not any(token in line for token in CONTROL)


def test_ordinary_markup_stays_readable():
    code = "<div>a < b</div> List<String> x[0] <br/>"
    assert code in state_block(code)
