"""Running a variant through the library, which saves Dagster's second for each."""

import atif

from gb_orchestration.knowledge.results import read_variant
from gb_orchestration.knowledge.running import run_variant
from gb_orchestration.knowledge.variants import Variant, make_plan, unfinished_or_new
from gb_orchestration.store.knowledge import read_evidence
from gb_orchestration.store.runs import list_judgings


def run(folder, *evals, max_cost=5.0, **fields):
    plan = make_plan(folder.project, Variant(list(evals), **fields))
    judging = unfinished_or_new(folder.database, "default", plan.variant.name, plan)
    run_variant(folder.project, folder.database, judging, max_cost)
    return stored(folder, judging.judge)


def stored(folder, name):
    return read_variant(folder.database, list_judgings(folder.database, "knowledge", judge=name)[0])


def trajectories(folder, variant):
    """Every trajectory of a variant, checked against the format."""
    attempts = (one for case in variant.by_case for one in read_evidence(folder.database, variant.judging.id, case))
    return [atif.Trajectory.model_validate(one) for _, evidence in attempts for one in evidence["trajectories"]]


def outcomes(variant):
    return {result.name: result.outcome for result in variant.results}
