"""Users' regular expressions, which cannot hang a run or fill its memory."""

import functools

import regex

from gb_orchestration.errors import GbError
from gb_orchestration.files.values import excerpt

REGEX_SECONDS = 1.0


@functools.lru_cache(maxsize=1024)
def compiled(pattern: str) -> regex.Pattern[str]:
    """The pattern, or a `ValueError` that says why it cannot be used."""
    repeats = 1
    for count in regex.findall(r"\{(\d{1,9})\d*(?:,\d*)?\}(?=[^(]*\))|\)\{(\d{1,9})", pattern):
        repeats *= max(1, int(count[0] or count[1]))
    if repeats > 100_000 or regex.search(r"\{\d{6}", pattern):
        raise ValueError("the pattern repeats too often to compile. Use * or + in place of large counts")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}") from None


def matches(pattern: str, text: str) -> bool:
    """Whether the pattern is found somewhere in the text."""
    try:
        return compiled(pattern).search(text, timeout=REGEX_SECONDS) is not None
    except TimeoutError:
        raise GbError(f"the pattern {excerpt(pattern)} took over {REGEX_SECONDS:g} s. Simplify it.") from None
    except ValueError as error:
        raise GbError(f"{excerpt(pattern)}: {error}.") from None
