"""The knowledge eval's assets, jobs and sensors."""

import dagster as dg

from gb_orchestration.project import Project


def definitions(project: Project) -> dg.Definitions:
    """Everything that this eval adds to the code location."""
    return dg.Definitions()
