"""What the Dagster UI does, through the GraphQL calls that it makes."""

import os

import pytest

from gb_orchestration.store.runs import list_judgings
from tests.fakes.provider import FakeProvider
from tests.folder import ProjectFolder, wait_until
from tests.grading.samples import exported, paired_tasks
from tests.grading.test_workflow import TONE
from tests.serving import serving

pytestmark = pytest.mark.xdist_group("grading-ui")

STAGES = ["graded_responses", "task_groups", "preferences"]
LOCATION = {"repositoryLocationName": "gb_orchestration", "repositoryName": "__repository__"}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = ProjectFolder(tmp_path_factory.mktemp("ui"))
    with FakeProvider() as fake:
        names = ("first", "second", "third", "unnamed")
        folder.profiles(
            slow=fake.profile(model="slow", concurrency=2), **{one: fake.profile(model=one) for one in names}
        )
        folder.write("assets/workflows/tone.json", TONE)
        with serving(folder) as served:
            yield folder, fake, served


def launch(served, job, config, **params):
    query = """mutation($params: ExecutionParams!) { launchRun(executionParams: $params) {
        __typename ... on LaunchRunSuccess { run { id } } } }"""
    selector = {**LOCATION, "jobName": job}
    launched = served.graphql(query, {"params": {"selector": selector, "runConfigData": config, **params}})["launchRun"]
    assert "run" in launched, launched
    return launched["run"]["id"]


def ending(served, run_id):
    def status():
        found = served.graphql("query($id: ID!) { runOrError(runId: $id) { ... on Run { status } } }", {"id": run_id})
        return {"SUCCESS", "FAILURE", "CANCELED"} & {found["runOrError"]["status"]}

    return wait_until(status).pop()


def terminate(served, run_id):
    served.graphql("mutation($id: String!) { terminateRun(runId: $id) { __typename } }", {"id": run_id})


def backfill(served, assets, keys):
    query = """mutation($params: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $params) {
        __typename ... on LaunchBackfillSuccess { backfillId } ... on PythonError { message } } }"""
    params = {"assetSelection": [{"path": [name]} for name in assets], "partitionNames": keys}
    launched = served.graphql(query, {"params": params})["launchPartitionBackfill"]
    assert "backfillId" in launched, launched
    return launched["backfillId"]


def backfill_ending(served, backfill_id):
    query = "query($id: String!) { partitionBackfillOrError(backfillId: $id) { ... on PartitionBackfill { status } } }"

    def status():
        found = served.graphql(query, {"id": backfill_id})["partitionBackfillOrError"]["status"]
        return found != "REQUESTED" and found

    return wait_until(status, 300)


def grade_file(run, judge, **config):
    return {"ops": {"grade_the_file": {"config": {"file": f"{run}.jsonl", "run": run, "judges": [judge], **config}}}}


def asked_of(fake, model):
    return [request for request in fake.requests if request.model == model]


def test_a_users_workflow_has_its_own_assets(world):
    nodes = world[2].graphql("{ assetNodes { assetKey { path } } }")["assetNodes"]
    assert {"tone/read", "tone/pairs", "tone/pick"} <= {"/".join(node["assetKey"]["path"]) for node in nodes}


def test_the_launchpad_job_grades_a_new_file_and_a_new_key_replays_it(world):
    folder, _, served = world
    folder.write("new.jsonl", [{"question": "Why?", "criteria": "Says why", "response_a": "a", "response_b": "b"}])
    assert (
        ending(served, launch(served, "grade_file", grade_file("new", "first", columns=["prompt=question"])))
        == "SUCCESS"
    )

    add = """mutation($where: RepositorySelector!) { addDynamicPartition(
        repositorySelector: $where, partitionsDefName: "grading_judges", partitionKey: "mine") { __typename } }"""
    served.graphql(add, {"where": LOCATION})
    config = {"resources": {"judge": {"config": {"profile": "first", "model": "mine"}}}}
    tags = {"tags": [{"key": "dagster/partition", "value": "mine|new"}]}
    assert ending(served, launch(served, "replay", config, executionMetadata=tags)) == "SUCCESS"
    (row,) = exported(folder, "new")
    assert (row["first.model_version"], row["mine.model_version"]) == ("first", "mine")


@pytest.mark.parametrize("started_by", ["ui", "command"])
def test_terminate_keeps_the_answers_and_the_same_command_finishes(world, started_by):
    folder, fake, served = world
    tasks = paired_tasks(40, start=1000 * len(started_by))
    folder.write(f"{started_by}.jsonl", tasks)
    grade = ("grade", f"{started_by}.jsonl", "--run", started_by, "--judge", "slow")
    before, fake.latency = len(asked_of(fake, "slow")), 0.5
    if started_by == "ui":
        run_id = launch(served, "grade_file", grade_file(started_by, "slow"))
        wait_until(lambda: len(asked_of(fake, "slow")) > before + 4)
        terminate(served, run_id)
        assert ending(served, run_id) == "CANCELED"
    else:
        process = folder.start(*grade)
        wait_until(lambda: len(asked_of(fake, "slow")) > before + 4)
        terminate(served, list_judgings(folder.database, "grading", started_by)[0].dagster_run_id)
        process.communicate()
        assert process.returncode == 130
    assert len(asked_of(fake, "slow")) < before + 80
    fake.latency = 0
    folder.gb(*grade)
    assert len(asked_of(fake, "slow")) <= before + 120 + 2


def test_a_backfill_pays_only_for_the_keys_named(world):
    folder, fake, served = world
    for index, run in enumerate(["r1", "r2", "r3"]):
        folder.write(f"{run}.jsonl", paired_tasks(2, start=10 * index))
        folder.gb("grade", f"{run}.jsonl", "--run", run, "--judge", "first")
    folder.gb("init")

    # Together, since the daemon looks at backfills only twice a minute.
    named = backfill(served, STAGES, ["second|r1", "second|r2"])
    from_the_snapshot = backfill(served, ["snapshot", STAGES[0]], ["r3"])
    words = ("job", "backfill", "--job", "replay", "--partitions", "third|r1", "--noprompt")
    process = folder.start(*words, program="dagster", env=os.environ | {"DAGSTER_HOME": str(folder.project.home)})
    _, err = process.communicate()
    assert process.returncode == 0, err

    assert backfill_ending(served, named) == "COMPLETED_SUCCESS"
    backfill_ending(served, from_the_snapshot)
    wait_until(lambda: len(asked_of(fake, "third")) == 6)
    assert (len(asked_of(fake, "second")), len(asked_of(fake, "unnamed"))) == (12, 0)
    assert list_judgings(folder.database, "grading", "r2", "second")[0].manifest["parent"]["judge"] == "first"
    assert [one.judge for one in list_judgings(folder.database, "grading", "r3")] == ["first"]
