import subprocess
import sys

import pytest

from gb_orchestration.models.calls import Call, Judgement
from gb_orchestration.models.engine import open_engine
from gb_orchestration.models.loop import run_async
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.progress import Tally
from gb_orchestration.models.questions import MEETS_CRITERIA
from gb_orchestration.store.runs import add_judging, add_run, update_judging, working_on
from tests.browser import browser_page
from tests.serving import serving_pages

HOSTILE = "<img src=x> [red]\x1b[2J"


def judged(database, kind, run, judge, status="complete", manifest=None, **summary):
    add_run(database, kind, run, manifest or {})
    judging = add_judging(database, kind, run, judge, {})
    return update_judging(database, judging, status=status, summary=summary, dagster_run_id=f"0000{judging.id}abc-def")


@pytest.fixture
def evals(folder):
    database = folder.database
    judged(database, "generation", "week-1", "small", counts={"responses": 1200}, cost_usd=1.5)
    judged(database, "training", "tuned", "local", "running")
    judged(database, "knowledge", "first.gpt", "gpt", "incomplete", {"experiment": "first"}, error=HOSTILE)
    add_run(database, "grading", "frozen", {})
    judged(database, "grading", "week-1", "jev", headline="B beats A", counts={"tasks": 1200}, cost_usd=0.06)
    judged(database, "grading", "week-1", "kev", headline=HOSTILE, cost_usd=None)


def test_runs_lists_every_kind_with_the_latest_first(folder, evals):
    listed = folder.gb("runs", "--json").json
    assert [(one["kind"], one["judge"], one["status"], one["cost_usd"], one["report"]) for one in listed] == [
        ("grading", "jev", "complete", 0.06, "/runs/week-1"),
        ("grading", "kev", "complete", None, "/runs/week-1"),
        ("generation", "small", "complete", 1.5, "/runs/week-1"),
        ("grading", None, "pending", 0, "/runs/frozen"),
        ("knowledge", "gpt", "incomplete", None, "/knowledge/first"),
        ("training", "local", "interrupted", None, "/training/2"),
    ]
    table = folder.gb("runs").out
    assert all(text in table for text in ("B beats A", "1,200 tasks", "$0.0600", "unknown", r"[red]\x1b[2J"))
    with serving_pages(folder) as served:
        assert served.http.get("/v1/gb/runs").json() == listed


def test_a_killed_run_shows_what_it_paid_since_its_summary(folder, fake):
    judging = judged(folder.database, "grading", "killed", "jev", "running", cost_usd=0.0)
    tally = Tally("", 1)

    async def ask():
        async with open_engine(folder.database, judging.id, 5, tally) as engine:
            await engine.ask(Profile(**fake.profile()), Call("grade", "1", Judgement("text", {"ok": MEETS_CRITERIA})))

    run_async(ask())
    assert folder.gb("runs", "--json").json[0]["cost_usd"] == tally.spent_usd > 0


def test_an_empty_project_says_how_to_start(folder):
    assert folder.gb("runs", "--json").json == []
    assert "gb grade" in folder.gb("runs").err


def test_reading_commands_import_neither_dagster_nor_pandas(folder, evals):
    script = """
import sys
from gb_orchestration.cli.main import run_command
assert [run_command([name]) for name in ("runs", "profiles", "init")] == [0, 0, 0]
assert not {"dagster", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_home_page_links_each_eval_and_follows_a_running_one(folder, evals):
    live = judged(folder.database, "training", "live", "local")
    with serving_pages(folder) as served, browser_page() as page:
        with working_on(folder.database, live, None):
            page.goto(served.url)
            row = page.get_by_role("row").filter(has_text="B beats A")
            links = [link.get_attribute("href") for link in row.get_by_role("link").all()]
            assert links == ["/runs/week-1", f"{served.ui_url}/runs/00004abc-def"]
            assert "<img src=x>" in page.inner_text("main") and not page.locator("img").count()
            assert page.locator(".tag.running").count() == 1
            update_judging(folder.database, live, status="complete", summary={"headline": "Learned it"})
        page.get_by_text("Learned it").wait_for()
