"""A (run, judge) keeps the profile that first answered under it."""

import pytest

from gb_orchestration.errors import GbError
from gb_orchestration.models.pinning import JudgeChoice, pin_judge
from gb_orchestration.store.attempts import Outcome, record

BASE = {"provider": "openai", "model": "m", "base_url": "http://127.0.0.1:9"}


@pytest.fixture
def pin(folder):
    folder.profiles(judge=BASE)

    def pin(answer=False, **overrides):
        choice = JudgeChoice("judge", overrides=overrides)
        judging, profile = pin_judge(folder.project, folder.database, "grading", "run", choice, {})
        if answer:
            with folder.database.write() as connection:
                record(connection, judging.id, [], [Outcome("grade", "0", "answered")])
        return profile

    return pin


def test_a_profile_can_be_mended_until_it_has_answered(pin):
    pin(model="typo")
    assert pin(model="right", answer=True).model == pin().model == "right"


def test_a_change_to_the_answers_is_refused_with_the_command_that_replays_it(pin, folder):
    pin(answer=True)
    with pytest.raises(GbError, match=r"gb replay run --judge judge-2 --from judge --set temperature=1"):
        pin(temperature=1)
    folder.profiles(judge=BASE | {"model": "edited"})
    with pytest.raises(GbError, match="model from m to edited"):
        pin()


def test_another_address_in_the_providers_variable_is_refused(pin, folder, monkeypatch):
    folder.profiles(judge={"provider": "openai", "model": "m"})
    pin(answer=True)
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:10")
    with pytest.raises(GbError, match="OPENAI_BASE_URL"):
        pin()


def test_a_change_to_how_answers_are_fetched_is_taken(pin):
    pin(answer=True)
    assert pin(concurrency=2).concurrency == 2


def test_a_profile_that_was_deleted_still_resumes(pin, folder):
    before = pin(answer=True)
    folder.profiles()
    assert pin() == before
