"""Whether a project has workers, and what they need. Nothing here imports Celery unless it has."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from dagster._core.instance.ref import InstanceRef

from gb_orchestration.automation.dead_runs import in_process
from gb_orchestration.errors import GbError
from gb_orchestration.grading.stages import asking_through
from gb_orchestration.project import Project

GUIDE = "See docs/deployment.md."


def executor(project: Project) -> dg.ExecutorDefinition:
    """What runs the steps of a run that Dagster starts."""
    if not project.broker_url:
        # Steps wait on each other, and a process for each would cost seconds of imports.
        return in_process
    check_cluster(project)
    from gb_orchestration.automation.cluster_executor import on_workers

    return on_workers


@contextmanager
def sharded(project: Project) -> Iterator[None]:
    """Inside the block, stages send their requests from the project's workers, if it has any."""
    if not project.broker_url:
        yield
        return
    check_cluster(project)
    from gb_orchestration.automation.cluster_shards import ask_on_workers

    with asking_through(ask_on_workers):
        yield


def check_cluster(project: Project) -> None:
    """Refuse a set-up in which workers could not share the work."""
    if not project.broker_url:
        raise GbError(f"Workers need a broker. Set GB_BROKER_URL, or broker_url in resources/project.yaml. {GUIDE}")
    if not all(map(importlib.util.find_spec, ("dagster_celery", "redis"))):
        raise GbError('A broker is set, and workers need the cluster extra. In the checkout: pip install ".[cluster]"')
    if not project.broker_url.startswith(("redis://", "rediss://")):
        raise GbError("The broker's URL must start with redis:// or rediss://. Mend GB_BROKER_URL or broker_url.")
    if not project.database_url.startswith("postgres"):
        raise GbError(f"Workers need the eval database on Postgres. Set GB_DATABASE_URL. {GUIDE}")
    storage = InstanceRef.from_dir(str(project.prepare_home())).storage_data
    if storage is None or not storage.module_name.startswith("dagster_postgres"):
        raise GbError(f"Workers need Dagster's storage on Postgres. Set it in {project.home / 'dagster.yaml'}. {GUIDE}")
