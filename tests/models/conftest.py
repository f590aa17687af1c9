import pytest

from tests.models.harness import Judged


@pytest.fixture
def judged(tmp_path):
    return Judged(f"sqlite:///{tmp_path / 'evals.db'}")
