"""A limit on the size of files stands for a full disk: the kernel refuses the writes, and it needs no privileges."""

import resource

import pytest

from gb_orchestration.project import BUILTIN
from tests.grading.samples import exported, paired_tasks

GRADE = ("grade", "in.jsonl", "--run", "r", "--judge", "j")

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit another process")


def fill_the_disk(process):
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, 0))


def test_a_full_disk_at_set_up_or_later_is_one_message_and_the_same_command_finishes(folder, fake):
    folder.profiles(j=fake.profile(concurrency=4))
    folder.write("in.jsonl", paired_tasks(30))
    fill_the_disk(process := folder.start(*GRADE))
    assert process.communicate()[1].startswith("Error: Cannot write")

    fake.fault = lambda request: fill_the_disk(process) if request.number == 30 else None
    process = folder.start(*GRADE)
    (message,) = [line for line in process.communicate()[1].splitlines() if not line.startswith("j: ")]
    assert process.returncode == 3
    assert "run the same command again" in message
    assert (folder.project.home / "dagster.yaml").read_bytes() == (BUILTIN / "dagster.yaml").read_bytes()

    folder.gb(*GRADE)
    assert all(row["j.preference"] for row in exported(folder, "r"))
    assert len(fake.requests) <= 90 + 2 * 4


def test_a_home_that_cannot_be_made_names_the_way_out(folder):
    folder.write("dagster_home", "a file in the way")
    assert "set DAGSTER_HOME" in folder.gb(*GRADE, status=2).err
