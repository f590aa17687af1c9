"""Shards, asked one after another in this process."""

import pytest

from gb_orchestration.errors import Incomplete
from gb_orchestration.grading import shards
from gb_orchestration.grading.freezing import draft_run, freeze
from gb_orchestration.grading.judges import attach_judge
from gb_orchestration.grading.reading import Source
from gb_orchestration.grading.shards import Split, ask_shard, shard_count
from gb_orchestration.models.pinning import JudgeChoice
from gb_orchestration.store.leases import Busy
from gb_orchestration.store.progress import count_answered
from gb_orchestration.store.runs import working_on, working_on_shard
from tests.grading.samples import paired_tasks


@pytest.fixture
def attached(folder, fake):
    """60 tasks, each given twice: 240 responses to grade, in 120 different requests."""
    folder.profiles(j=fake.profile(requests_per_minute=600_000))
    tasks = paired_tasks(60)
    path = folder.write("in.jsonl", tasks + [task | {"task_id": f"again-{task['task_id']}"} for task in tasks])
    run = draft_run(folder.project, folder.database, "r", Source([path]))
    freeze(folder.database, run)
    return folder.database, *attach_judge(folder.project, folder.database, run, JudgeChoice("j"), {})


def test_shards_cover_a_stage_once_keep_twins_together_and_share_a_declared_limit(attached, fake, monkeypatch):
    database, judging, plan = attached
    stage, limits, ask_calls = plan.run.workflow.stage("grade"), [], shards.ask_calls

    def noting_the_limit(database, judging, profile, *rest):
        limits.append(profile.requests_per_minute)
        return ask_calls(database, judging, profile, *rest)

    monkeypatch.setattr(shards, "ask_calls", noting_the_limit)
    assert [shard_count(database, plan, stage, most) for most in (2, 8)] == [2, 3]
    with working_on(database, judging, None) as owner:
        for number in (1, 2, 3):
            before = fake.received
            ask_shard(database, Split(judging.id, owner, "grade", 3, 5), number)
            assert fake.received > before
            assert count_answered(database, judging.id, "grade") == 2 * fake.received
    assert fake.received == 120
    assert limits == [200_000] * 3
    assert shard_count(database, plan, stage, 8) == 0


def test_a_shard_that_starts_after_its_command_has_ended_sends_nothing(attached, fake):
    database, judging, _ = attached
    with working_on(database, judging, None) as ended:
        pass
    with working_on(database, judging, None), pytest.raises(Incomplete, match="has ended"):
        ask_shard(database, Split(judging.id, ended, "grade", 1, 5), 1)
    assert not fake.received


def test_a_shard_that_outlives_its_command_keeps_the_next_command_out(attached):
    database, judging, _ = attached
    with working_on(database, judging, None) as owner:
        shard = working_on_shard(database, judging, owner, 1)
        shard.__enter__()
    with pytest.raises(Busy, match="still running on workers"), working_on(database, judging, None):
        pass
    shard.__exit__(None, None, None)
    with working_on(database, judging, None):
        pass
