import pytest

from gb_orchestration.training import checkpoints
from tests.training.lab import Lab


@pytest.fixture
def lab(folder, fake):
    return Lab(folder, fake)


@pytest.fixture
def no_quiet_time(monkeypatch):
    """A whole checkpoint counts as written at once."""
    monkeypatch.setattr(checkpoints, "QUIET_SECONDS", 0)
