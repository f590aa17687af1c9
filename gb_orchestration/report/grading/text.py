"""The report as text: for the terminal, and as Markdown for a pull request."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

from gb_orchestration.grading.verdict.against import Against
from gb_orchestration.grading.verdict.build import Review
from gb_orchestration.grading.verdict.figures import Verdict
from gb_orchestration.grading.verdict.slices import Slice
from gb_orchestration.models.progress import dollars
from gb_orchestration.report.grading import judge_tables, model_tables
from gb_orchestration.report.grading.table import Table
from gb_orchestration.report.grading.task_table import first_tasks
from gb_orchestration.report.terminal import plain, print_table, say
from gb_orchestration.report.wording import markdown_text

TASKS_SHOWN = 5
WORSE_SHOWN = 20
MARKDOWN_ROWS = 20


def print_summary(review: Review) -> None:
    """What ends `gb grade`: the verdict, each model's grades and the first tasks."""
    verdict = review.verdict
    print_sentence(verdict.sentence, verdict.caveats)
    rates = _narrow(model_tables.win_rates(verdict))
    tables = [model_tables.ratings(verdict), *_about_each_model(verdict)]
    _print_tables([*[rates] * (len(rates.rows) > 1), *tables, first_tasks(review, TASKS_SHOWN)])
    say(f"\n{_costs(verdict)}The full report: gb report {verdict.run} -o report.html")


def print_report(review: Review, slices: Sequence[Slice], against: Against | None) -> None:
    """Every table."""
    verdict = review.verdict
    print_sentence(verdict.sentence, verdict.caveats)
    if against:
        say()
        print_sentence(against.sentence, against.changed)
        _print_tables([model_tables.changes(against), model_tables.worse(against, WORSE_SHOWN)])
    rates, *others = model_tables.all_of(verdict)
    _print_tables([_narrow(rates), *others])
    _print_tables([*map(judge_tables.report_card, verdict.judges.values()), judge_tables.agreement(verdict)])
    _print_tables([*judge_tables.confusions(verdict), *model_tables.slices(slices), first_tasks(review, TASKS_SHOWN)])


def markdown_summary(verdict: Verdict, against: Against | None = None) -> str:
    """The verdict, its caveats and the main tables."""
    parts = [markdown_verdict(verdict.sentence, verdict.caveats)]
    parts += map(markdown_table, [model_tables.win_rates(verdict), *_about_each_model(verdict)])
    if against:
        parts.append(markdown_verdict(against.sentence, against.changed))
        parts += map(markdown_table, [model_tables.changes(against), model_tables.worse(against, MARKDOWN_ROWS)])
    parts.append(_markdown(f"{_costs(verdict)}Run {verdict.run}, snapshot {verdict.snapshot[:12]}."))
    return "\n\n".join(filter(None, parts)) + "\n"


def markdown_verdict(sentence: str, caveats: Sequence[str]) -> str:
    """A sentence in bold, over a list."""
    return "\n".join([f"**{_markdown(sentence)}**", *[""] * bool(caveats), *(f"- {_markdown(one)}" for one in caveats)])


def markdown_table(table: Table) -> str:
    """A table's first rows, or nothing if it has none."""
    if not table.rows:
        return ""
    rows = [table.headers, ["---"] * len(table.headers), *table.rows[:MARKDOWN_ROWS]]
    lines = ["| " + " | ".join(_markdown(cell.replace("\n", "; ")) for cell in row) + " |" for row in rows]
    more = f" The first {MARKDOWN_ROWS} of {len(table.rows):,} rows." * (len(table.rows) > MARKDOWN_ROWS)
    return "\n".join([f"**{_markdown(table.title)}.** {_markdown(table.note + more)}".strip(), "", *lines])


def _about_each_model(verdict: Verdict) -> list[Table]:
    return [model_tables.model_grades(verdict), model_tables.code_checks(verdict), model_tables.generation(verdict)]


def _markdown(text: str) -> str:
    return markdown_text(plain(text))


def _costs(verdict: Verdict) -> str:
    costs = ", ".join(f"{name} {dollars(judge.cost_usd)}" for name, judge in verdict.judges.items())
    return f"Judging cost: {costs}. " if costs else ""


def print_sentence(sentence: str, caveats: Sequence[str]) -> None:
    """A sentence over its caveats."""
    _paragraph(sentence)
    for caveat in caveats:
        _paragraph(caveat, "  - ")


def _paragraph(text: str, bullet: str = "") -> None:
    """Wrapped in a terminal, and otherwise one line, whatever the names in it hold."""
    line = " ".join(text.split())
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    say(textwrap.fill(line, width, initial_indent=bullet, subsequent_indent=" " * len(bullet), break_on_hyphens=False))


def _narrow(rates: Table) -> Table:
    return rates.stacked("Models", "Judge", "Finding").stacked("Win rate", "Scored")


def _print_tables(tables: Iterable[Table]) -> None:
    for table in tables:
        if table.rows:
            print_table(table.headers, table.rows, table.title)
            if table.note:
                _paragraph(table.note)
