"""The assets that hold a grading run's input: `generated_responses` and `snapshot`."""

import itertools
from typing import Any

import dagster as dg
from pydantic import Field

from gb_orchestration.assets.metadata import cost_metadata, table_metadata
from gb_orchestration.assets.partitions import EvalPartitions
from gb_orchestration.assets.steps import step
from gb_orchestration.grading.freezing import draft_run, freeze
from gb_orchestration.grading.generation import add_generated, contestants, generate
from gb_orchestration.grading.reading import Source
from gb_orchestration.grading.run import load_run
from gb_orchestration.models.catalogue import load_profiles
from gb_orchestration.project import Project
from gb_orchestration.resources.judge import JudgeResource
from gb_orchestration.resources.tables import TABLES
from gb_orchestration.store.runs import list_runs

PARTITIONS = EvalPartitions("grading")
GROUP = "grading"


class InputConfig(dg.Config):
    """The files of a new run. Paths start at the project's folder."""

    file: str | None = Field(default=None, description="JSONL, JSON, CSV, TSV, Parquet or xlsx.")
    more_files: list[str] = Field(default=[], description="Other models' responses, joined by task_id.")
    columns: list[str] = Field(default=[], description="Such as prompt=instruction. Repeat prompt= to join columns.")
    tasks: str | None = Field(default=None, description="A file with the prompts, if the responses have none.")
    criteria: list[str] = Field(default=[], description="Criteria for every task.")
    rubric: str | None = Field(default=None, description="A text file with the rubric.")
    workflow: str | None = Field(default=None, description="A file's name in assets/workflows/.")

    def source(self, project: Project, models: list[str] | None = None) -> Source:
        """The config as a source."""
        return Source(
            files=[project.root / name for name in (self.file, *self.more_files) if name],
            columns=[
                (field.strip(), column.strip()) for field, _, column in (one.partition("=") for one in self.columns)
            ],
            tasks=project.root / self.tasks if self.tasks else None,
            criteria=self.criteria,
            models=models or (),
            workflow=self.workflow,
            rubric=project.root / self.rubric if self.rubric else None,
        )


class GenerationConfig(dg.Config):
    """How many prompts to ask."""

    limit: int | None = Field(default=None, ge=0, description="Only the first tasks; 0 for all. By default, as before.")


@dg.asset(partitions_def=PARTITIONS.runs, group_name=GROUP, io_manager_key=TABLES)
def generated_responses(
    context: dg.AssetExecutionContext, config: GenerationConfig, judge: JudgeResource
) -> dg.Output[Any]:
    """What it took each model to write its responses, for a run that started from prompts. Otherwise empty."""
    import pandas as pd

    with step(context) as (project, database):
        name = context.partition_key
        if not any(run.manifest["generated_models"] for run in list_runs(database, "grading", name)):
            return dg.Output(
                pd.DataFrame(), metadata={"note": "The responses came with the input. No model was asked."}
            )
        generate(project, database, load_run(database, name), config.limit, judge.cap(project), context.run.run_id)
        models = contestants(database, name)
    figures = ("input_tokens", "output_tokens", "cost_usd", "median_seconds")
    frame = pd.DataFrame(
        [{"model": one.model, **one.counts, **{name: getattr(one, name) for name in figures}} for one in models]
    )
    costs = [
        None if None in usd else sum(usd)
        for usd in ([getattr(one, name) for one in models] for name in ("cost_usd", "spent_usd"))
    ]
    return dg.Output(frame, metadata=table_metadata(frame) | cost_metadata(*costs))


@dg.asset(partitions_def=PARTITIONS.runs, group_name=GROUP, io_manager_key=TABLES, deps=[generated_responses])
def snapshot(context: dg.AssetExecutionContext, config: InputConfig) -> dg.Output[Any]:
    """A run's tasks and responses, immutable and named by SHA-256. A run that exists needs no config."""
    from gb_orchestration.grading.frames import snapshot_frames

    with step(context) as (project, database):
        if config.file or config.more_files:
            freeze(database, draft_run(project, database, context.partition_key, config.source(project)))
        run = add_generated(database, load_run(database, context.partition_key))
        PARTITIONS.register(context.instance, judges=load_profiles(project))
    for note in run.manifest["notes"]:
        context.log.warning(note)
    first = next(parts := snapshot_frames(run.snapshot))
    counts = {name: run.manifest[name] for name in ("tasks", "responses")}
    metadata = {"sha256": run.manifest["snapshot"], "manifest": dg.MetadataValue.json(run.manifest), **counts}
    metadata |= table_metadata(first) | {"dagster/row_count": len(run.snapshot.responses)}
    version = dg.DataVersion(run.manifest["snapshot"])
    return dg.Output(itertools.chain([first], parts), data_version=version, metadata=metadata)
