"""The names under which an eval's calls and scores are stored."""

from typing import Literal

Side = Literal["model", "baseline", "control"]

JUDGE_STAGE = "judge"


def response_stage(side: Side) -> str:
    """Where one side's responses are, by row."""
    return f"{side}_response"


def score_stage(side: Side) -> str:
    """Where one side's scores are, by row."""
    return f"{side}_score"
