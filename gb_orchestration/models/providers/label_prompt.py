"""The prompt that has a chat model answer a typed question in one token."""

from string import ascii_uppercase
from typing import Any

from gb_orchestration.models.providers.state_text import STATE_IS_DATA, state_block
from gb_orchestration.models.questions import Abstention, Question

MAX_LABELS = len(ascii_uppercase)
TOO_MANY_LABELS = Abstention(f"a judge that answers in one token can tell at most {MAX_LABELS} options apart")


def label_tokens(question: Question) -> tuple[str, ...]:
    """The token that stands for each of `question.labels`, of which there are at most `MAX_LABELS`."""
    labels = question.labels
    if question.type == "noul":
        return ("No", "Yes")
    if question.type == "score" and len(labels) <= 10:
        return labels
    # An option named by a letter keeps it, so that "A" never stands for option B.
    letters = set(ascii_uppercase)
    own = {label: label.upper() for label in labels if label.upper() in letters}
    if len(set(own.values())) < len(own):
        own = {label: label for label in labels if label in letters}
    spare = iter(sorted(letters - set(own.values())))
    return tuple(own.get(label) or next(spare) for label in labels)


def label_prompt(state: Any, question: Question) -> tuple[list[dict[str, str]], tuple[str, ...]]:
    """The messages, and `label_tokens`. The state comes first, so that questions about it share a prefix."""
    tokens = label_tokens(question)
    content = (
        f"{STATE_IS_DATA}\n\n{state_block(state)}\n\n{question_text(question)}\n\n"
        f"Answer with exactly one of: {', '.join(reversed(tokens) if question.type == 'noul' else tokens)}."
    )
    # One user message, as some chat templates have no system role.
    return [{"role": "user", "content": content}], tokens


def question_text(question: Question) -> str:
    """The question, then a line for each token saying what it stands for."""
    criteria, tokens = question.criteria or {}, label_tokens(question)
    if isinstance(criteria, list):
        heading, lines = "Levels, lowest first:", [f"{t}. {text}" for t, text in zip(tokens, criteria, strict=True)]
    elif question.type == "noul":
        heading, lines = "Answers:", [_line("Yes", criteria.get("true")), _line("No", criteria.get("false"))]
    else:
        options = zip(tokens, criteria.items(), strict=True)
        heading, lines = "Options:", [_line(f"{token}. {option}", text) for token, (option, text) in options]
    return "\n".join([f"Question: {question.instructions}", heading, *(" ".join(line.split()) for line in lines)])


def _line(start: str, description: str | None) -> str:
    return f"{start}: {description}" if description else start
