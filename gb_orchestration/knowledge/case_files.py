"""Reading evals: the built-in ones, and the project's in `assets/knowledge`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from gb_orchestration.errors import GbError
from gb_orchestration.files.documents import read_text, validate
from gb_orchestration.files.json_text import item_lines, parse_json
from gb_orchestration.knowledge.cases import Case, EvalCase
from gb_orchestration.memory.requests import Strict, Text
from gb_orchestration.memory.stages import GLIGABAO_STAGES, check_stages
from gb_orchestration.project import BUILTIN, Project


class _EvalFile(Strict):
    name: Text | None = None
    description: str | None = None
    cases: list[dict[str, Any]] = Field(min_length=1)


def load_cases(project: Project, wanted: Sequence[str] = ()) -> list[EvalCase]:
    """The cases of the named evals, or all. A name may also be a case's. The project's evals replace built-in ones."""
    evals = _read_folder(BUILTIN / "knowledge") | _read_folder(project.root / "assets" / "knowledge")
    cases = [case for one in evals.values() for case in one]
    chosen: set[str] = set()
    for name in wanted:
        if not (found := evals.get(name) or [one for one in cases if name in (one.case.name, one.title)]):
            raise GbError(
                f"There is no eval or case named {name!r}. The evals are {', '.join(evals)}; "
                "gb knowledge --list shows their cases."
            )
        chosen.update(one.sha256 for one in found)
    return [one for one in cases if not wanted or one.sha256 in chosen]


def _read_folder(folder: Path) -> dict[str, list[EvalCase]]:
    evals: dict[str, list[EvalCase]] = {}
    for path in sorted(folder.glob("[!.]*.[jJ][sS][oO][nN]")):
        cases = _read_eval(path)
        if evals.setdefault(cases[0].eval, cases) is not cases:
            raise GbError(f"{path}: another file there also names its eval {cases[0].eval!r}. Change one name.")
    return evals


def _read_eval(path: Path) -> list[EvalCase]:
    text = read_text(path)
    written = validate(_EvalFile, parse_json(text, path), str(path))
    cases: dict[str, EvalCase] = {}
    for fields, line in zip(written.cases, item_lines(text, "cases"), strict=True):
        where = f"{path}, case at line {line}"
        try:
            if isinstance(items := fields.get("remember"), list):
                fields["remember"] = [_with_text(item, path.parent) for item in items]
        except GbError as error:
            raise GbError(f"{where}: {error}") from None
        case = validate(Case, fields, where)
        try:
            check_stages(case.models, case.reasoning, GLIGABAO_STAGES)
        except GbError as error:
            raise GbError(f"{where}: {error}") from None
        if case.name in cases:
            raise GbError(f"{where}: an earlier case is also named {case.name!r}. Change one name.")
        cases[case.name] = EvalCase(eval=written.name or path.stem, case=case)
    return list(cases.values())


def _with_text(item: Any, folder: Path) -> Any:
    """An item of `remember` whose text is one string, wherever it was written."""
    if not isinstance(item, dict):
        return item
    if isinstance(lines := item.get("text"), list) and all(isinstance(line, str) for line in lines):
        item["text"] = " ".join(lines)
    if not (name := item.pop("text_file", None)):
        return item
    if item.get("text"):
        raise GbError("a text has both text and text_file. Keep one.")
    # The text goes to a model, so a case from elsewhere must not be able to name any file on the machine.
    if not isinstance(name, str) or Path(name).is_absolute() or ".." in Path(name).parts:
        raise GbError(f"text_file must be the path of a file within {folder}. Move the file there.")
    return item | {"text": read_text(folder / name)}
