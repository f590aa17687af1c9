"""Request and reply bodies of OpenAI's Decisions API."""

from collections.abc import Mapping

import orjson

from gb_orchestration.models.calls import Judgement, Usage
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.providers import openai_responses
from gb_orchestration.models.providers.distributions import yes_or_no
from gb_orchestration.models.providers.http import Body, Unfinished
from gb_orchestration.models.questions import Answer, InvalidAnswer, Question

PATH = "/v1/decisions"
_LARGEST_JSON_PART = 256 * 1024  # the API takes a larger state only as text


def request_body(profile: Profile, request: Judgement) -> Body:
    """The body that asks all the questions."""
    state = request.state
    if isinstance(state, dict) and len(orjson.dumps(state)) <= _LARGEST_JSON_PART:
        state = [{"role": "user", "content": [{"type": "input_json", "data": state}]}]
    elif not isinstance(state, str):
        state = orjson.dumps(state).decode()
    questions = [_asked(name, question) for name, question in request.questions.items()]
    return {"model": profile.model, "input": state, "questions": questions}


def read_usage(body: Body) -> Usage:
    """A reply's usage, without the output, which is free here though the same model charges for it in chat."""
    return openai_responses.read_tokens(body["usage"] | {"output_tokens": 0})


def read_answers(questions: Mapping[str, Question], body: Body) -> dict[str, Answer]:
    """The answers in a reply, matched by name."""
    answers = {}
    for given in body["answers"]:
        name = given["name"]
        if given["type"] == "refusal":
            raise Unfinished(f"refused to answer {name}")
        if name not in questions or name in answers or given["type"] != _wire_type(questions[name]):
            raise InvalidAnswer(f"the answer named {name!r:.100} is repeated, or fits no question")
        if given["type"] == "predicate":
            answers[name] = yes_or_no(given["probability"], "native")
            continue
        # A score's labels are the ones sent, whatever number its values count from.
        key = "label" if given["type"] == "score" else "value"
        probabilities = {one[key]: one["probability"] for one in given["probabilities"]}
        if len(probabilities) < len(given["probabilities"]):
            raise InvalidAnswer(f"{name} lists an option twice")
        answers[name] = Answer(probabilities, "native", given.get("confidence"), given.get("choice"))
    return answers


def _wire_type(question: Question) -> str:
    return "predicate" if question.type == "noul" else question.type


def _asked(name: str, question: Question) -> Body:
    asked: Body = {"type": _wire_type(question), "name": name, "instructions": question.instructions}
    criteria = question.criteria or {}
    if isinstance(criteria, list):
        asked["levels"] = [{"label": str(level), "description": text} for level, text in enumerate(criteria)]
    elif question.type == "choice":
        asked["choices"] = [{"value": one} | ({"description": text} if text else {}) for one, text in criteria.items()]
    else:
        # A predicate has no field for them.
        asked["instructions"] += "".join(f"\nIt is {label} when: {text}" for label, text in criteria.items() if text)
    return asked
