"""Metadata that describes a table in the Dagster UI. Users' text goes in tables and JSON, never in markdown."""

from typing import TYPE_CHECKING, Any

import dagster as dg

from gb_orchestration.models.progress import dollars

if TYPE_CHECKING:
    import pandas as pd

PREVIEW_ROWS = 10
PREVIEW_CHARS = 200


def table_value(frame: "pd.DataFrame") -> dg.MetadataValue[Any]:
    """A small frame as a table."""
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    records = [dg.TableRecord({str(name): _cell(value) for name, value in row.items()}) for row in rows]
    return dg.MetadataValue.table(records, schema=_schema(frame))


def table_metadata(frame: "pd.DataFrame") -> dict[str, Any]:
    """A frame's row count, column schema and first rows."""
    return {
        "dagster/row_count": len(frame),
        "dagster/column_schema": _schema(frame),
        "preview": table_value(frame.head(PREVIEW_ROWS)),
    }


def cost_metadata(cost_usd: float | None, spent_usd: float | None) -> dict[str, Any]:
    """Costs as numbers that the UI can plot, or as unknown."""
    costs = {"cost_usd": cost_usd, "spent_usd": spent_usd}
    return {name: dollars(usd) if usd is None else float(usd) for name, usd in costs.items()}


def _schema(frame: "pd.DataFrame") -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(str(name), str(dtype)) for name, dtype in frame.dtypes.items()])


def _cell(value: object) -> str | int | float | bool | None:
    if value is None or isinstance(value, int | float):
        return value
    text = str(value)
    return text if len(text) <= PREVIEW_CHARS else text[:PREVIEW_CHARS] + "…"
