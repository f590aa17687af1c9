"""The code location as `gb serve` loads it: a relative path in a run's config starts at the project's folder."""

import os

from gb_orchestration.definitions import defs
from gb_orchestration.project import Project

__all__ = ["defs"]

os.chdir(Project.current().root)
