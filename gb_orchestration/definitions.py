"""The Dagster code location."""

import dagster as dg

from gb_orchestration.automation import cluster, dead_runs, grading, knowledge, training
from gb_orchestration.project import Project
from gb_orchestration.resources.defaults import RESOURCES


def eval_definitions() -> dg.Definitions:
    """The three evals, for `Definitions.merge` in another project. They leave the executor to that project."""
    project = Project.current()
    evals = (module.definitions(project) for module in (grading, training, knowledge))
    return dg.Definitions.merge(dg.Definitions(resources=RESOURCES, sensors=[dead_runs.killed_runs]), *evals)


defs = dg.Definitions.merge(eval_definitions(), dg.Definitions(executor=cluster.executor(Project.current())))
