"""The resources that every eval's assets use."""

from gb_orchestration.resources.judge import JudgeResource
from gb_orchestration.resources.knowledge import KnowledgeResource
from gb_orchestration.resources.tables import TABLES, ParquetTables

RESOURCES = {"judge": JudgeResource(), "knowledge": KnowledgeResource(), TABLES: ParquetTables()}
