"""Rendering the HTML templates. Everything is escaped, and the style is inlined so that a page works offline."""

import io

from jinja2 import Environment, PackageLoader, StrictUndefined

from gb_orchestration.models.progress import dollars
from gb_orchestration.report import wording

_templates = Environment(
    loader=PackageLoader("gb_orchestration.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(
    dollars=dollars,
    percent=wording.percent,
    number=wording.number,
    percent_interval=wording.percent_interval,
    number_interval=wording.number_interval,
    moment=wording.moment,
)


def render(template: str, ui_url: str | None = None, **values: object) -> str:
    """A page. `ui_url` is the Dagster UI's address when `gb serve` shows the page, which then has navigation."""
    return _templates.get_template(template).render(ui_url=ui_url, **values)


def render_utf8(template: str, ui_url: str | None = None, **values: object) -> bytes:
    """A page that may be too large to hold as a string as well."""
    page = io.BytesIO()
    _templates.get_template(template).stream(ui_url=ui_url, **values).dump(page, "utf-8")
    return page.getvalue()
