"""Times as the memory holds them: UTC text in whole seconds, which sorts in time order."""

import re
from calendar import monthrange
from datetime import UTC, datetime
from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.files.values import as_text, parse_time


def stamp(moment: datetime | None = None) -> str:
    """Such as 2024-03-01T00:00:00Z. By default, now."""
    return (moment or datetime.now(UTC)).astimezone(UTC).replace(microsecond=0, tzinfo=None).isoformat() + "Z"


def stamp_of(seconds: float) -> str:
    """The stamp of a Unix time."""
    return stamp(datetime.fromtimestamp(seconds, UTC))


def period(written: Any) -> str:
    """A year, month, day or moment, as the start that the stamps of all times within it share."""
    text = (written.isoformat() if hasattr(written, "isoformat") else as_text(written)).strip()
    if re.fullmatch(r"[1-9]\d{3}(-(0[1-9]|1[0-2]))?", text):
        return text
    try:
        moment = stamp(parse_time(text, ""))
    except GbError as error:
        raise ValueError(str(error).removeprefix(": ")) from None
    return moment if re.search(r":|\dT\d", text) else moment[:10]


def first_moment(written: Any) -> str:
    """The stamp at which a year, month, day or moment begins."""
    start = period(written)
    return start + "0000-01-01T00:00:00Z"[len(start) :]


def last_moment(written: Any) -> str:
    """The stamp of the last second of a year, month, day or moment."""
    start = period(written)
    days = monthrange(int(start[:4]), int(start[5:7] or 12))[1]
    return start + f"0000-12-{days}T23:59:59Z"[len(start) :]


def shown(moment: str | None) -> str:
    """A stamp for a message, without a time of midnight."""
    return moment.removesuffix("T00:00:00Z") if moment else "unknown"
