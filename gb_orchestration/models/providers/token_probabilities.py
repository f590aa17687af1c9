"""Judging by token probabilities in one request: the model writes one token for each question, inside JSON."""

import math
import re
from collections.abc import Mapping, Sequence

import orjson

from gb_orchestration.models.calls import Chat, Completion, Judgement
from gb_orchestration.models.providers.distributions import from_token_masses
from gb_orchestration.models.providers.http import Body
from gb_orchestration.models.providers.label_prompt import label_tokens, question_text
from gb_orchestration.models.providers.stated import judge_chat, written_object
from gb_orchestration.models.questions import Answer, InvalidAnswer, Question

TOP_LOGPROBS = 20

_INSTRUCTIONS = (
    "Answer each question below about the state, on its own merits. Names in backticks are fields of the state. "
    "Reply with one JSON object that has a field for each question, holding Yes or No, or the digit or letter in "
    "front of your answer."
)
_STRING = rb'"(?:[^"\\]|\\.)*"'
# A field whose value is one word, or else any string, so that text inside a string is never taken for a field.
_FIELD = re.compile(rb"(" + _STRING + rb')\s*:\s*"?(\w+)"?(?=\s*[,}])|' + _STRING)
_PUNCTUATION = ' \t\n":,}'


def token_chat(request: Judgement) -> Chat:
    """The conversation that asks for one token for each question."""
    questions = request.questions.items()
    asked = [f"Field: {orjson.dumps(name).decode()}\n{question_text(question)}" for name, question in questions]
    fields = {name: {"type": "string", "enum": label_tokens(question)} for name, question in questions}
    return judge_chat("\n\n".join([_INSTRUCTIONS, *asked]), request.state, fields)


def token_answers(
    questions: Mapping[str, Question], completion: Completion, logprobs: Sequence[Body] | None
) -> dict[str, Answer]:
    """Each question's distribution, read at the token where its own answer starts."""
    written = written_object(completion)
    if not logprobs:
        raise InvalidAnswer(
            "the reply has no token probabilities. For a server that gives none, use a profile with its `base_url` "
            "and no `reasoning`"
        )
    pieces = [bytes(entry["bytes"]) if entry.get("bytes") else entry["token"].encode() for entry in logprobs]
    entry_at = [entry for entry, piece in zip(logprobs, pieces, strict=True) for _ in piece]
    answers = {}
    for field in _FIELD.finditer(b"".join(pieces)):
        if field[1] is None or (name := orjson.loads(field[1])) not in questions:
            continue
        masses = dict.fromkeys(label_tokens(questions[name]), 0.0)
        if name in answers or field[2].decode() not in masses.keys() & {str(written.get(name))}:
            raise InvalidAnswer(f"{name} is answered twice, or with no option of its own: {written.get(name)!r:.100}")
        for alternative in entry_at[field.start(2)]["top_logprobs"]:
            if (token := alternative["token"].strip(_PUNCTUATION)) in masses:
                masses[token] += math.exp(alternative["logprob"])
        answers[name] = from_token_masses(name, questions[name], list(masses.values()))
    return answers
