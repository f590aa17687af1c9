"""Materializing assets in this process, as ordinary Dagster runs."""

import functools
import os
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import dagster as dg
from filelock import FileLock

from gb_orchestration.automation.dead_runs import LEASED_TAG, fail_dead_runs
from gb_orchestration.automation.outages import explaining_outages
from gb_orchestration.errors import GbError
from gb_orchestration.project import Project
from gb_orchestration.resources.defaults import RESOURCES
from gb_orchestration.store.database import open_database
from gb_orchestration.store.leases import lease


@functools.cache
def _instance(home: Path) -> dg.DagsterInstance:
    # Two commands that create Dagster's tables at the same moment would break each other.
    with FileLock(home / "create.lock"):
        return dg.DagsterInstance.from_config(str(home))


@explaining_outages()
def open_instance(project: Project) -> dg.DagsterInstance:
    """The project's Dagster instance, created on first use."""
    return _instance(project.prepare_home())


@explaining_outages()
def materialize(
    project: Project,
    assets: Sequence[dg.AssetsDefinition | dg.AssetChecksDefinition],
    partition_key: str,
    run_config: Mapping[str, Any] | None = None,
) -> dg.ExecuteInProcessResult:
    """Run assets that share their partitions, for one key that is registered. A step's `GbError` is raised again."""
    database, instance = open_database(project), open_instance(project)
    fail_dead_runs(database, instance)
    level = "DEBUG" if os.environ.get("GB_DEBUG") else "CRITICAL"
    config = {"loggers": {"console": {"config": {"log_level": level}}}, **(run_config or {})}
    name = f"dagster/{uuid.uuid4().hex}"
    try:
        with lease(database, name, "This run"):
            return dg.materialize(
                assets,
                run_config=config,
                instance=instance,
                resources=RESOURCES,
                partition_key=partition_key,
                tags={LEASED_TAG: name},
            )
    except dg.Failure as failure:
        raise failure.__cause__ if isinstance(failure.__cause__, GbError) else failure from None
    except dg.DagsterExecutionInterruptedError:
        raise KeyboardInterrupt from None
