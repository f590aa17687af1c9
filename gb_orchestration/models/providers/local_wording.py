"""Comparing a response with a reference word by word, where an entailment model is known to be lenient."""

import re
import unicodedata
from decimal import Decimal
from difflib import get_close_matches

LONGEST_QUESTION_WORDS = 60
NEAR_MISS, SHORTEST_NAME = 0.7, 4
_FILLER = {"a", "an", "the", "is", "are", "was", "were", "of", "in", "on", "at", "to", "by", "it", "its", "s", "and"}
_CAPITALISED_RUN = re.compile(r"\b[A-Z]\w+(?: [A-Z]\w+)+")
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+)?(?![\w]|[.,]\d)")


def question_in(prompt: str) -> str:
    """The prompt's last question, or else its last sentence. A passage could entail the reference by itself."""
    sentences = re.split(r"(?<=\w\w[.?!])\s+(?=[A-Z])|(?<=\?)\s+|\n", prompt)
    last = next((one for one in reversed(sentences) if one.rstrip().endswith("?")), sentences[-1]).strip()
    if not 0 < len(last.split()) <= LONGEST_QUESTION_WORDS:
        return ""
    return last if last[-1] in ".?!:" else f"{last}?"


def only_repeats(response: str, question: str) -> bool:
    """Whether the response is the question, once or many times, or a question made of its words."""
    said, asked = _words(response), _words(question)
    if not said or not asked:
        return False
    return said == asked * (len(said) // len(asked)) or (response.endswith("?") and {*said} <= {*asked})


def swaps_a_detail(question: str, response: str, reference: str) -> bool:
    """Whether the response has only other numbers, Quill for Quell, or Ilse Dorn for Ilse Varn."""
    given = _numbers(question)
    wanted, offered = _numbers(reference) - given, _numbers(response) - given
    if wanted and offered and not wanted & _numbers(response):
        return True
    strangers = terms(response) - terms(reference) - terms(question)
    missing = terms(reference) - terms(response) - terms(question)
    offered_names = _full_names(response)
    for first, last in _full_names(reference):
        if last in missing and any(start == first and end in strangers for start, end in offered_names):
            return True
    names = terms(" ".join(word for word in reference.split() if word[0].isupper() and len(word) >= SHORTEST_NAME))
    return any(
        stranger.removesuffix("s") != name.removesuffix("s")
        for name in names & missing
        for stranger in get_close_matches(name, strangers, cutoff=NEAR_MISS)
    )


def overlap(question: str, response: str, reference: str) -> float:
    """The share of what the reference adds to the question that the response has too."""
    wanted = terms(reference) - terms(question) or terms(reference)
    return len(wanted & terms(response)) / len(wanted) if wanted else 0.0


def is_sentence(reference: str) -> bool:
    """Whether a reference can stand as a statement by itself."""
    words = _words(reference)
    return len(words) >= 3 and (reference.endswith((".", "!")) or bool({"is", "are", "was", "were"} & {*words}))


def terms(text: str) -> set[str]:
    """The words that carry meaning, without case or accents."""
    return {*_words(text)} - _FILLER


def _full_names(text: str) -> list[tuple[str, str]]:
    """The first and last word of each run of capitalised words."""
    runs = [[word for word in _words(run) if word not in _FILLER] for run in _CAPITALISED_RUN.findall(text)]
    return [(words[0], words[-1]) for words in runs if len(words) > 1]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).casefold())


def _numbers(text: str) -> set[Decimal]:
    return {Decimal(number.replace(",", "")) for number in _NUMBER.findall(text)}
