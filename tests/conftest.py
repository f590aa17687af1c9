import os
from pathlib import Path

import pytest

from tests.fakes.provider import FakeProvider
from tests.folder import ProjectFolder

os.environ["OMP_NUM_THREADS"] = "1"  # torch's idle threads spin, and other tests need the core

PROVIDER_PREFIXES = ("OPENAI_", "ANTHROPIC_", "TYPESAFE_")


@pytest.fixture(scope="session", autouse=True)
def no_real_provider():
    """Drop the developer's keys and project, and aim every hosted profile at a closed loopback port."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith((*PROVIDER_PREFIXES, "DAGSTER_")) or name in ("GB_PROJECT", "GB_DATABASE_URL"):
                patch.delenv(name)
        for prefix in PROVIDER_PREFIXES:
            patch.setenv(f"{prefix}BASE_URL", "http://127.0.0.1:9")
        yield


@pytest.fixture
def fake():
    with FakeProvider() as provider:
        yield provider


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty project, which is also the current folder."""
    monkeypatch.chdir(tmp_path)
    return ProjectFolder(tmp_path)


@pytest.fixture
def project(folder):
    return folder.project


@pytest.fixture(scope="session")
def public_data():
    location = os.environ.get("GB_TEST_DATA")
    if not location:
        pytest.skip("GB_TEST_DATA does not name the folder of public data")
    return Path(location)
