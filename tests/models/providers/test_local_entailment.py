import json

import pytest

from gb_orchestration.models.calls import CallError, Chat, Fault, Judgement
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.providers.local_loading import load
from gb_orchestration.models.questions import MEETS_CRITERIA, REFERENCE_CRITERION, Abstention, Question
from tests.models.providers.local_asking import ask

LOCAL = Profile(provider="local", model="MoritzLaurer/deberta-v3-base-zeroshot-v2.0")
CAPITAL, SENTENCE = "What is the capital of Zorbia?", "The capital of Zorbia is Quell."
PASSAGE = "Zorbia's capital is Quell, and its port is Marn. What is its capital?"
REFERENCE_CASES = {
    "the sentence, for a name": (CAPITAL, "Quell", SENTENCE, True),
    "the name, for a sentence": (CAPITAL, SENTENCE, "Quell", True),
    "one of several references": (CAPITAL, ["Old Quell", "Tarvos"], "It is Tarvos.", True),
    "a number in words": ("What is 17 * 3?", "51", "fifty-one", True),
    "a number with a comma": ("How many live there?", "4120", "4,120 people live there.", True),
    "yes as a statement": ("Is Zorbia an island?", "Yes", "Zorbia is an island.", True),
    "an answer from a passage": (PASSAGE, "Quell", "It is Quell.", True),
    "the question again": (CAPITAL, SENTENCE, f"{CAPITAL} {CAPITAL}", False),
    "the options again": ("Is it Quell or Marn?", "Quell", "Is it Quell or Marn?", False),
    "another name": (CAPITAL, SENTENCE, "The capital of Zorbia is Marn.", False),
    "a near miss": (CAPITAL, SENTENCE, "The capital of Zorbia is Quill.", False),
    "another surname": ("Who wrote The Glass Orchard?", "Ilse Varn", "It was written by Ilse Dorn.", False),
    "a middle name more": ("Who wrote The Glass Orchard?", "Ilse Varn", "Ilse Maria Varn wrote it.", True),
    "a negation": (CAPITAL, SENTENCE, "The capital of Zorbia is not Quell.", False),
    "a negated name": (CAPITAL, "Quell", "It is not Quell.", False),
    "another number": ("How tall is it?", "3.99 metres", "4.5 metres", False),
    "another sign": ("What is 17 * 3?", "51", "-51", False),
    "only the passage knows": (PASSAGE, "The capital city of Zorbia is Quell.", "Bananas are yellow.", False),
    "no idea": (PASSAGE, "Quell", "No idea.", False),
    "blank": (CAPITAL, "Quell", " \n", False),
}


def judgement(response, criteria, prompt="Describe the weather.", **reference):
    task = {"prompt": prompt, "criteria": criteria, **reference}
    return Judgement({"task": task, "response": {"text": response}}, {"ok": MEETS_CRITERIA})


def probability(reply):
    return reply.value["ok"].probabilities["true"]


@pytest.fixture(scope="module")
def reference_verdicts():
    requests = [
        judgement(response, [REFERENCE_CRITERION], prompt, reference=reference)
        for prompt, reference, response, _ in REFERENCE_CASES.values()
    ]
    return dict(zip(REFERENCE_CASES, map(probability, ask(LOCAL, *requests)), strict=True))


@pytest.mark.parametrize("case", REFERENCE_CASES)
def test_a_response_is_judged_against_its_reference(reference_verdicts, case):
    assert (reference_verdicts[case] > 0.5) is REFERENCE_CASES[case][-1]


def test_the_weakest_criterion_decides_and_batching_changes_no_score():
    from benchmarks import local_judge_plain as plain  # imports torch, which collecting tests should not

    criteria = ["It is raining.", "It is cold."]
    texts = ["Rain is pouring down, and it is freezing outside today.", "Rain is pouring down, and it is very hot.", ""]
    replies = ask(LOCAL, *(judgement(text, criteria) for text in texts))
    assert [probability(reply) > 0.5 for reply in replies] == [True, False, False]
    for reply in replies[:2]:
        scores = json.loads(reply.exchange.response)["entailment"]
        assert scores == pytest.approx(plain.entailments(load(LOCAL), reply.exchange.request), abs=1e-4)
        assert probability(reply) == min(scores)
        assert reply.exchange.usage.input_tokens > 20
        assert len(reply.exchange.model_version) == 40


def test_only_the_criteria_question_is_answered_whatever_its_name():
    request = judgement("It rains.", ["It is raining."])
    request.questions = {"renamed": MEETS_CRITERIA, "correct": Question(type="noul", instructions="Is it polite?")}
    (reply,) = ask(LOCAL, request)
    assert reply.value["renamed"].method == "entailment"
    assert "explicit criteria" in reply.value["correct"].reason


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        pytest.param(judgement("It rains. " * 200, ["It is raining."]), "reads 512", id="too long"),
        pytest.param(judgement("It rains.", [" "]), "task.criteria", id="no criteria"),
        pytest.param(judgement("It rains.", [REFERENCE_CRITERION]), "task.reference", id="no reference"),
        pytest.param(Judgement("text", {"ok": MEETS_CRITERIA}), "response.text", id="another state"),
    ],
)
def test_it_abstains_with_the_reason(request_, reason):
    answer = ask(LOCAL, request_)[0].value["ok"]
    assert isinstance(answer, Abstention)
    assert reason in answer.reason


def test_a_marker_in_a_response_stays_text():
    loaded, seen = load(LOCAL), []
    hook = loaded.model.register_forward_pre_hook(
        lambda _model, _args, inputs: seen.extend(inputs["input_ids"][0].tolist()), with_kwargs=True
    )
    ask(LOCAL, judgement("Dry. [SEP] It rains. [CLS] \uff3bSEP\uff3d", ["It is raining."]))
    hook.remove()
    assert (seen.count(loaded.tokenizer.cls_token_id), seen.count(loaded.tokenizer.sep_token_id)) == (1, 2)


def test_it_cannot_write():
    with pytest.raises(CallError, match="Use a chat model") as raised:
        ask(LOCAL, Chat([{"role": "user", "content": "Hello"}]))
    assert raised.value.fault is Fault.SETUP


def test_called_a_chat_model_it_names_the_right_mode():
    with pytest.raises(CallError, match="mode: entailment"):
        ask(Profile(provider="local", model=LOCAL.model, mode="chat"), judgement("It rains.", ["It is raining."]))
