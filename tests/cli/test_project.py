import re
from pathlib import Path

import pytest

from gb_orchestration.project import BUILTIN, Settings
from tests.fakes.provider import DROP, EMPTY, HANG, Status

KEY = "sk-test-0123456789"


def test_init_makes_a_project_with_the_defaults_and_names_the_next_command(folder):
    before = folder.gb("profiles", "--json").json
    example = re.search(r"Next: gb grade (\S+)", folder.gb("init").out)[1]
    assert Path(example).read_bytes() == (BUILTIN / "example.jsonl").read_bytes()
    assert all(Path(name).exists() for name in ("assets/workflows", "workspace.yaml", "dagster_home/dagster.yaml"))
    assert folder.project.settings == Settings()
    assert folder.gb("profiles", "--json").json == before


def test_the_commented_examples_are_valid(folder):
    folder.gb("init")
    for path in Path("resources").iterdir():
        path.write_text(re.sub(r"(?m)^# (?= *[a-z_-]+:)", "", path.read_text()))
    assert folder.project.settings.model_fields_set == set(Settings.model_fields)
    assert [one["name"] for one in folder.gb("profiles", "--json").json][-3:] == ["my-vllm", "my-gateway", "my-local"]


def test_init_never_overwrites(folder):
    mine = [folder.write(name, "# mine\n") for name in ("resources/project.yaml", ".gitignore", "workspace.yaml")]
    assert "Add /dagster_home/*" in folder.gb("init").err
    assert [path.read_text() for path in mine] == ["# mine\n"] * 3
    assert "Created" not in folder.gb("init").out


def test_init_names_a_file_in_its_way(folder):
    folder.write("assets", "")
    assert "assets/workflows" in folder.gb("init", status=2).err


def test_profiles_shows_prices_and_whether_keys_are_set_but_no_secret(folder, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://me:{KEY}@127.0.0.1:9/v1?key={KEY}")
    own = {"provider": "vllm", "model": "m", "base_url": "http://127.0.0.1:9"}
    folder.profiles(unpriced=own, priced=own | {"price_input": 0.5, "price_output": 2})
    as_json, table = folder.gb("profiles", "--json"), folder.gb("profiles").out
    listed = {one["name"]: one for one in as_json.json}
    assert [listed[name]["key_set"] for name in ("gpt", "claude", "local")] == [True, False, None]
    assert [listed[name]["price_output"] for name in ("priced", "unpriced", "local")] == [2, None, 0]
    assert listed["gpt"]["endpoint"] == "http://127.0.0.1:9/v1"
    assert all(text in table for text in ("$0.5 / $2", "unknown", "ANTHROPIC_API_KEY is not set"))
    assert KEY not in as_json.out + table


def test_check_calls_only_the_projects_judge_unless_others_are_named(folder, fake):
    folder.profiles(first=fake.profile(model="one"), second=fake.profile(model="two"))
    folder.write("resources/project.yaml", {"judge": "second"})
    assert "second works" in folder.gb("profiles", "--check").out
    assert [one["works"] for one in folder.gb("profiles", "--check", "first", "second", "--json").json] == [True, True]
    assert "no profile named 'third'" in folder.gb("profiles", "--check", "first", "third", status=2).err
    assert [request.model for request in fake.requests] == ["two", "one", "two"]


@pytest.mark.parametrize(
    ("fault", "mend"),
    [
        pytest.param(Status(401, body={"error": {"message": f"Bad key {KEY}"}}), "the key in MY_KEY", id="bad key"),
        pytest.param(Status(429), "limiting requests", id="throttled"),
        pytest.param(DROP, "is running and can be reached", id="dropped"),
        pytest.param(HANG, "no reply within", id="silent"),
        pytest.param(EMPTY, "no answer", id="empty"),
    ],
)
def test_check_explains_a_failure_after_one_call(folder, fake, monkeypatch, fault, mend):
    monkeypatch.setenv("MY_KEY", KEY)
    folder.profiles(mine=fake.profile(api_key_env="MY_KEY", timeout=1 if fault is HANG else 60))
    fake.fault = lambda request: fault
    printed = folder.gb("profiles", "--check", "mine", status=2).out
    assert mend in printed and KEY not in printed
    assert fake.received == 1


def test_check_names_a_missing_key_and_goes_on(folder, fake):
    folder.profiles(mine=fake.profile())
    printed = folder.gb("profiles", "--check", "claude", "mine", status=2).out
    assert "Set ANTHROPIC_API_KEY" in printed and "mine works" in printed
