"""Single values from a file: as text, a list or a time, and whether they can be stored."""

import ast
import json
import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.files.limits import MAX_NESTING, MAX_TEXT_CHARS

TOO_DEEP = f"values are nested more than {MAX_NESTING} levels deep. Flatten them."

_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_DAYS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def as_text(value: Any) -> str:
    """Text unchanged, nothing as "", and any other JSON value as JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def as_list(value: Any) -> list[str]:
    """The items of a list, of a JSON list written in a cell, or of text with one to a line. Blanks are dropped."""
    if isinstance(value, str) and (items := _written_list(value.strip())) is not None and not flaw(items):
        value = items
    if not isinstance(value, list | tuple):
        value = [line.strip() for line in re.split(r"[\r\n]", as_text(value))]
    return [text for text in map(as_text, value) if text.strip()]


def _written_list(text: str) -> list[Any] | None:
    """The list that text spells as JSON does, or as pandas does in a CSV; None for text such as "[1] is cited"."""
    if text.startswith("["):
        with suppress(ValueError, RecursionError):
            return list(json.loads(text, strict=False))
        with suppress(ValueError, RecursionError, SyntaxError, TypeError, MemoryError):
            items = ast.literal_eval(text)
            if repr(items) == text and all(isinstance(item, str) for item in items):
                return list(items)
    return None


def parse_time(value: Any, where: str) -> datetime:
    """A date or time in UTC, which is also assumed where no zone is given. Nothing ambiguous is guessed."""
    text = value.isoformat() if isinstance(value, date) else as_text(value).strip()
    try:
        # fromisoformat would take the Unix time 1701011200000 for a day in 1701.
        readings = set() if re.match(r"\d{8}[\d.]", text) else {datetime.fromisoformat(text)}
    except ValueError:
        readings = _readings(text) if len(text) < 80 else set()
    if len(readings) > 1:
        choices = " or ".join(f"{moment:%Y-%m-%d}" for moment in sorted(readings))
        raise GbError(f"{where}: {excerpt(text)} could be {choices}. Write the date as YYYY-MM-DD.")
    try:
        (moment,) = readings
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise GbError(
            f"{where}: {excerpt(text)} is not a date. Write it as 2024-03-31 or 2024-03-31T14:30:00Z."
        ) from None


def _readings(text: str) -> set[datetime]:
    """Every moment that a spelling other than ISO 8601 could mean."""
    text = re.sub(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+|(?<=\d)(st|nd|rd|th)\b", "", text)
    text = re.sub(r"(?i)\s*(UTC|GMT|Z)$", "+0000", text)
    parts = re.fullmatch(r"(\w+)[-/., ]+(\w+)[-/., ]+(\d+)(?:[,T ]+(\d.*?))?\s*([+-]\d\d:?\d\d)?", text)
    if not parts:
        return set()
    spelling = " ".join(filter(None, parts.groups()))
    found = set()
    for day in _DAYS:
        for clock in _CLOCKS:
            try:
                found.add(datetime.strptime(spelling, day + clock + (" %z" if parts[5] else "")))
            except ValueError:
                continue
    return found


def excerpt(value: Any) -> str:
    """A value quoted for a message: short, with control characters escaped."""
    text = as_text(value)
    return repr(text if len(text) <= 60 else text[:60] + "…")


def flaw(value: Any, depth: int = 0) -> str | None:
    """Why a JSON value cannot be stored, with the mend; None if it can."""
    if isinstance(value, str):
        if "\0" in value:
            return "the text holds a NUL character. Remove it, or save the file as UTF-8 if it is UTF-16."
        if len(value) > MAX_TEXT_CHARS:
            return f"a text is longer than the limit of {MAX_TEXT_CHARS:,} characters. Shorten it."
        if not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError as error:
                return f"the text holds half of a character, {value[error.start]!a} (a lone surrogate). Remove it."
    elif isinstance(value, dict | list):
        if depth >= MAX_NESTING:
            return TOO_DEEP
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            if problem := flaw(item, depth + 1):
                return problem
    elif isinstance(value, float) and not math.isfinite(value):
        return "a number is NaN or infinite. Write a finite number, or null for a missing one."
    return None
