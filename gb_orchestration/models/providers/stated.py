"""Judging by stated probabilities: the model writes a number for each label, as JSON."""

import re
from collections.abc import Mapping
from typing import Any

import orjson

from gb_orchestration.models.calls import Chat, Completion, Judgement, closed_object
from gb_orchestration.models.prices import JUDGE_OUTPUT_TOKENS
from gb_orchestration.models.providers.distributions import distribution, yes_or_no
from gb_orchestration.models.providers.http import Unfinished
from gb_orchestration.models.providers.state_text import STATE_IS_DATA, state_block
from gb_orchestration.models.questions import Answer, InvalidAnswer, Question

_INSTRUCTIONS = """\
Answer each question below about the state, on its own merits. Names in backticks are fields of the state. \
Reply with one JSON object that has a field for each question:
- for a noul question, the probability from 0 to 1 that the answer is yes;
- for a score question, the probability of each level, where "0" is the first of its criteria, "1" the next, and so on;
- for a choice question, the probability of each option.
The probabilities for one score or choice question add up to 1. Be calibrated: spread them when you are unsure."""
_NUMBER = {"type": "number"}
# What a server that ignores the schema may put around the object. Any other text could qualify the answer.
_WRAPPED = re.compile(r"(?:<think>.*?</think>\s*+)?+(?:```(?:json)?(.*)```|(.*))", re.DOTALL)


def stated_chat(request: Judgement) -> Chat:
    """The conversation that asks for the probabilities. What all items share comes first, where it can be cached."""
    questions = request.questions
    asked = orjson.dumps({name: question.wire for name, question in questions.items()}).decode()
    fields = {
        name: _NUMBER if question.type == "noul" else closed_object(dict.fromkeys(question.labels, _NUMBER))
        for name, question in questions.items()
    }
    return judge_chat(f"{_INSTRUCTIONS}\n\n<questions>\n{asked}\n</questions>", request.state, fields)


def stated_answers(questions: Mapping[str, Question], completion: Completion) -> dict[str, Answer]:
    """The probabilities just as the model stated them."""
    stated = written_object(completion)
    return {
        name: yes_or_no(stated[name], "stated")
        if question.type == "noul"
        else Answer(distribution(stated[name]), "stated")
        for name, question in questions.items()
        if name in stated
    }


def judge_chat(instructions: str, state: Any, fields: Mapping[str, Any]) -> Chat:
    """A conversation that has a judge fill in the fields of one JSON object about a state."""
    messages = [
        {"role": "system", "content": f"{STATE_IS_DATA}\n\n{instructions}"},
        {"role": "user", "content": state_block(state)},
    ]
    return Chat(messages, closed_object(fields), JUDGE_OUTPUT_TOKENS)


def written_object(completion: Completion) -> dict[str, Any]:
    """The JSON object that a judge wrote, if it finished."""
    if completion["stop"] != "end":
        raise Unfinished(completion["stop"])
    try:
        written = orjson.loads(_WRAPPED.sub(r"\1\2", completion["text"].strip(), count=1))
    except orjson.JSONDecodeError:
        written = None
    if not isinstance(written, dict):
        raise InvalidAnswer(
            f"the reply is no JSON object: {completion['text']!r:.200}. Check that the server has structured output"
        )
    return written
