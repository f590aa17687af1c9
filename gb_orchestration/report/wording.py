"""How figures are written, in the terminal, on pages and in Dagster alike."""

import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gb_orchestration.stats.intervals import Estimate

MISSING = "–"


def percent(share: float | None) -> str:
    """Such as 61.0%."""
    return MISSING if share is None else f"{share:.1%}"


def number(value: float | None) -> str:
    """Such as 3.94."""
    return MISSING if value is None else f"{value:.2f}"


def percent_interval(estimate: "Estimate | None") -> str:
    """Such as 61.0% (58.2% to 63.8%)."""
    return MISSING if estimate is None else f"{estimate.value:.1%} ({estimate.low:.1%} to {estimate.high:.1%})"


def number_interval(estimate: "Estimate | None") -> str:
    """Such as 3.94 (3.80 to 4.08)."""
    return MISSING if estimate is None else f"{estimate.value:.2f} ({estimate.low:.2f} to {estimate.high:.2f})"


def moment(timestamp: float) -> str:
    """Such as 2027-01-02 14:30 UTC."""
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M} UTC"


def markdown_text(text: str) -> str:
    """Text that markdown shows as it is, on one line: no images, links, tags or table breaks."""
    return re.sub(r"[\\`*_{}\[\]<>#!|~&:@$]", r"\\\g<0>", " ".join(text.split()))
