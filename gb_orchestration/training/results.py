"""An eval's result, read from the database at any point of its run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.files.hashing import sha256_json
from gb_orchestration.models.profile import Profile
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import Judging, Status, list_judgings
from gb_orchestration.store.training import Example, stage_costs
from gb_orchestration.training.cases import Case, read_cases, read_controls
from gb_orchestration.training.controls import controls_for
from gb_orchestration.training.figures import Figures, Gain, figures_of, gain_of
from gb_orchestration.training.plans import Plan, load_plan
from gb_orchestration.training.registry import find_model
from gb_orchestration.training.stages import JUDGE_STAGE, response_stage


@dataclass(frozen=True)
class ControlResult:
    """A known answer and what the judge made of it. `passed` is null without a score."""

    right: bool
    passed: bool | None
    case: Case


@dataclass(frozen=True)
class Baseline(Figures):
    """The baseline's own figures, and the model's gain over it."""

    name: str
    gain: Gain
    cases: list[Case]


@dataclass(frozen=True)
class Result(Figures):
    """An eval. `cost_usd` is what the judge's answers cost when made, and `spent_usd` leaves out reused ones.

    `model_cost_usd` is for asking the model and its baseline. An unknown cost is null.
    """

    id: int
    model_id: int
    model: str
    run: str
    judge: str
    status: Status
    error: str | None
    scope: str
    headline: str
    warnings: list[str]
    cost_usd: float | None
    spent_usd: float | None
    model_cost_usd: float | None
    controls_passed: bool | None
    controls: list[ControlResult]
    baseline: Baseline | None
    comparable: str
    dagster_run_id: str | None
    cases: list[Case]

    @property
    def unfinished(self) -> list[Case]:
        """The cases that resuming would take up: the model's, the baseline's and the controls."""
        others = [*(self.baseline.cases if self.baseline else ()), *(control.case for control in self.controls)]
        return [case for case in (*self.cases, *others) if case.state not in ("scored", "abstained")]

    @property
    def is_finished(self) -> bool:
        """Whether there is a result, and nothing is left to ask."""
        return self.scored > 0 and not self.unfinished

    def summary(self) -> dict[str, Any]:
        """What lists and trends show without reading the cases."""
        figures = ("mean_score", "mean_score_ci", "correct_rate", "correct_rate_ci", "scored", "total")
        names = ("headline", "cost_usd", "controls_passed", "comparable", *figures)
        return {name: getattr(self, name) for name in names} | {"counts": asdict(self.counts)}


def get_eval(database: Database, eval_id: int) -> Judging:
    """The eval with this id."""
    for judging in list_judgings(database, "training", judging_id=eval_id):
        return judging
    raise GbError(f"There is no training eval {eval_id}. `gb runs` lists the evals.")


def read_result(database: Database, eval_id: int) -> Result:
    """The result so far."""
    judging = get_eval(database, eval_id)
    plan = load_plan(database, judging.run)
    examples = plan.examples(database)
    cases = read_cases(database, eval_id, "model", examples)
    figures, controls = figures_of(cases), _controls(database, eval_id, examples)
    baseline = None
    if plan.baseline:
        before = read_cases(database, eval_id, "baseline", examples)
        gain = gain_of(cases, before)
        baseline = Baseline(**vars(figures_of(before)), name=plan.baseline.name, gain=gain, cases=before)
    verdicts = {control.passed for control in controls}
    controls_passed = False if False in verdicts else None if None in verdicts else True
    cost, spent = stage_costs(database, eval_id, [JUDGE_STAGE])
    judge = Profile(**judging.manifest["profile"]).identity()
    versions = sorted({str(case.judge_version) for case in cases if case.state == "scored"})
    active = judging.status in ("pending", "running")
    return Result(
        **vars(figures),
        id=eval_id,
        model_id=plan.model_id,
        model=plan.model.name,
        run=judging.run,
        judge=judging.judge,
        status=judging.status,
        error=None if active else judging.summary.get("error"),
        scope=plan.scope,
        headline=_headline(plan, figures, baseline, controls_passed),
        warnings=[
            *_about_judge(controls, active),
            *_about_model(database, plan),
            *_about_questions(plan, len(cases)),
            *_about_cases(cases, baseline),
        ],
        cost_usd=cost,
        spent_usd=spent,
        model_cost_usd=stage_costs(database, eval_id, [response_stage("model"), response_stage("baseline")])[0],
        controls_passed=controls_passed,
        controls=controls,
        baseline=baseline,
        comparable=sha256_json([plan.dataset_id, plan.limit, plan.sample, judge, versions]),
        dagster_run_id=judging.dagster_run_id,
        cases=cases,
    )


def _controls(database: Database, eval_id: int, examples: Mapping[int, Example]) -> list[ControlResult]:
    controls = controls_for(examples)
    return [
        ControlResult(control.right, None if case.score is None else control.passed_by(case.score), case)
        for control, case in zip(controls.values(), read_controls(database, eval_id, controls), strict=True)
    ]


def _headline(plan: Plan, figures: Figures, baseline: Baseline | None, controls_passed: bool | None) -> str:
    if figures.mean_score is None:
        return f"No answer of {plan.model.name} has a score."
    text = f"{plan.model.name} is correct on {figures.counts.correct} of {figures.scored} scored questions"
    if figures.scored < figures.total:
        text += f" ({figures.total - figures.scored} more without a score)"
    text += f", with a mean score of {figures.mean_score:.2f} out of 5."
    if baseline and baseline.gain.mean_score_ci:
        low, high = baseline.gain.mean_score_ci
        relation = "above" if low > 0 else "below" if high < 0 else "not clearly different from"
        text += f" That is {relation} {baseline.name} ({baseline.gain.mean_score:+.2f})."
    return f"Not to be trusted, as the judge failed its controls: {text}" if controls_passed is False else text


def _about_judge(controls: Sequence[ControlResult], active: bool) -> Iterator[str]:
    for right, fault, verb in ((False, "lenient", "accepted"), (True, "harsh", "rejected")):
        alike = [control.passed for control in controls if control.right == right]
        if failed := alike.count(False):
            kind = "right" if right else "wrong"
            yield f"The judge is too {fault}: it {verb} {failed} of {len(alike)} known-{kind} answers. Use another."
    if not active and (unscored := sum(control.passed is None for control in controls)):
        yield f"{unscored} of {len(controls)} controls have no score, so the judge is not fully checked."


def _about_model(database: Database, plan: Plan) -> Iterator[str]:
    if (model := find_model(database, plan.model_id)).replaced_by:
        yield f"These are earlier responses of {model.name}, which was since replaced by model {model.replaced_by}."


def _about_questions(plan: Plan, asked: int) -> Iterator[str]:
    if plan.questions == "changed":
        yield (
            f"{plan.dataset} is not the file that the model was trained on, which was never seen here. "
            "The model may not have been trained on these questions."
        )
    if plan.questions == "held-out" and plan.trained_on:
        yield f"{plan.trained_on} of the {asked} questions are also in the training dataset, so they are not held out."
    if plan.is_partial:
        yield f"The server gives only the first {plan.size} rows of {plan.dataset}. For all, give a copy as --dataset."


def _about_cases(cases: Sequence[Case], baseline: Baseline | None) -> Iterator[str]:
    sides = {"model": cases, "baseline": baseline.cases if baseline else []}
    for side, own in sides.items():
        if errors := [case for case in own if case.error]:
            yield (
                f"{len(errors)} of the {side}'s {len(own)} questions have no score and are left out of its figures. "
                f"The first is row {errors[0].row}. {errors[0].error}"
            )
        if truncated := sum(case.truncated for case in own):
            yield f"{truncated} of the {side}'s responses ran out of tokens, and are judged as far as they go."
        if len(versions := {str(case.model_version) for case in own if case.response is not None}) > 1:
            yield f"The {side}'s responses come from several versions: {', '.join(sorted(versions))}."
    scored = [case for own in sides.values() for case in own if case.state == "scored"]
    if len(judges := {f"{case.judge_version} ({case.method})" for case in scored}) > 1:
        yield f"The scores come from several versions or methods of the judge: {', '.join(sorted(judges))}."
