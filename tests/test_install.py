"""The package as users get it, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.grading.samples import paired_tasks

CHECKOUT = Path(__file__).parent.parent


def run(*words, **options):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(scratch):
    run(sys.executable, "-m", "build", "--outdir", scratch / "dist", tracked_copy(scratch))
    return next((scratch / "dist").glob("*.whl"))


def git_url(scratch):
    source = tracked_copy(scratch)
    run("git", "init", "-q", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "Copy", cwd=source)
    return f"git+{source.as_uri()}"


def tracked_copy(scratch):
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).splitlines():
        if (CHECKOUT / name).exists():
            (scratch / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, scratch / "source" / name, follow_symlinks=False)
    return scratch / "source"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_install_grades_in_an_empty_folder(folder, fake, tmp_path_factory, package):
    scratch = tmp_path_factory.mktemp("install")
    run(sys.executable, "-m", "venv", "--without-pip", scratch / "env")
    python = scratch / "env" / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", package(scratch))
    # The dependencies are borrowed as a plain path, which leaves the editable install out.
    (next((scratch / "env").glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    where = run(python, "-c", "import gb_orchestration; print(gb_orchestration.__file__)", env=environment)
    assert Path(where.strip()).is_relative_to(scratch)

    folder.profiles(j=fake.profile())
    folder.write("in.jsonl", paired_tasks(3))
    gb = scratch / "env" / "bin" / "gb"
    run(gb, "grade", "in.jsonl", "--run", "r", "--judge", "j", env=environment)
    run(gb, "report", "r", "-o", "report.html", env=environment)
    run(gb, "init", env=environment)
    assert json.loads(run(gb, "report", "r", "--json", env=environment))["judges"]["j"]["complete"]
    assert "job_change" in run(gb, "knowledge", "--list", env=environment)
    assert len(fake.requests) == 9
