"""An experiment's variants side by side: what each got wrong, what regressed, and which is the cheapest to trust."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from gb_orchestration.errors import GbError
from gb_orchestration.knowledge.results import Result, VariantResults, read_variant
from gb_orchestration.memory.trajectory import StageTotal
from gb_orchestration.stats.intervals import Estimate, paired_difference
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import get_run, list_judgings, update_judging

# On the built-in cases, even two variants that agree throughout are only shown to be within 16 points.
MARGIN = 0.2

Trial = tuple[str, tuple[str, ...]]  # a case, and the checks of it that were skipped


@dataclass(frozen=True)
class Experiment:
    """Every variant, oldest first, with the baseline and the margin that were named last."""

    name: str
    variants: list[VariantResults]
    baseline: str | None
    margin: float

    def variant(self, name: str) -> VariantResults:
        """The variant with this name."""
        for variant in self.variants:
            if variant.name == name:
                return variant
        known = ", ".join(variant.name for variant in self.variants)
        raise GbError(f"Experiment {self.name} has no variant named {name!r}. It has: {known}.")


def read_experiment(database: Database, name: str) -> Experiment:
    """An experiment as it stands, finished or not."""
    judgings = list_judgings(database, "knowledge", get_run(database, "knowledge", name).name)
    named = {key: value for one in judgings for key, value in one.manifest.get("compare", {}).items()}
    variants = [read_variant(database, judging) for judging in judgings]
    return Experiment(name, variants, named.get("baseline"), named.get("margin", MARGIN))


def check_terms(database: Database, experiment: str, baseline: str | None, margin: float | None) -> None:
    """Refuse a baseline or a margin that could not be used, before anything is spent."""
    if margin is not None and not 0 <= margin <= 1:
        raise GbError("--margin is a share of the cases, from 0 to 1, such as 0.1.")
    if baseline is not None:
        read_experiment(database, experiment).variant(baseline)


def set_terms(database: Database, experiment: str, baseline: str | None, margin: float | None) -> None:
    """Name the baseline and the margin of an experiment, from now on."""
    terms = {name: value for name, value in (("baseline", baseline), ("margin", margin)) if value is not None}
    if terms:
        newest = list_judgings(database, "knowledge", experiment)[-1]
        compare = newest.manifest.get("compare", {}) | terms
        update_judging(database, newest, manifest=newest.manifest | {"compare": compare})


@dataclass(frozen=True)
class Mistake:
    """An expectation that some variant failed: how often out of how many attempts, and what it had instead."""

    case: str
    expected: str
    failures: dict[str, tuple[int, int, str]]


def mistakes(variants: list[VariantResults]) -> list[Mistake]:
    """Every failed expectation, with each variant that was checked on it."""
    tried: dict[tuple[str, str], dict[str, list[str | None]]] = defaultdict(lambda: defaultdict(list))
    for variant in variants:
        for result in variant.results:
            for check in result.checks:
                if check.passed is not None:
                    tried[result.title, check.expected][variant.name].append(None if check.passed else check.found)
    found = []
    for (case, expected), by_variant in tried.items():
        wrong = {name: [one for one in outcomes if one is not None] for name, outcomes in by_variant.items()}
        if any(wrong.values()):
            failures = {name: (len(some), len(by_variant[name]), "".join(some[:1])) for name, some in wrong.items()}
            found.append(Mistake(case, expected, failures))
    return found


@dataclass(frozen=True)
class Regression:
    """A variant against the baseline, on the cases that both ran in the same way."""

    baseline: str
    difference: Estimate | None
    lost: list[str]
    unverified: list[str]

    @property
    def passed(self) -> bool:
        """Whether the variant was compared, and is no worse."""
        return not (self.difference is None or self.difference.high < 0 or self.lost or self.unverified)

    @property
    def sentence(self) -> str:
        """The finding."""
        if self.lost:
            return f"Regression against {self.baseline}. These passed there, and now fail: {', '.join(self.lost)}."
        if self.unverified:
            cases = ", ".join(self.unverified)
            return f"Not shown to match {self.baseline}. These passed there, and were not fully checked now: {cases}."
        if (change := self.difference) is None:
            return f"Not compared with {self.baseline}: no case has a verdict from both."
        points = f"{100 * change.value:+.1f} points ({100 * change.low:+.1f} to {100 * change.high:+.1f})"
        finding = "No regression" if self.passed else "Regression"
        return f"{finding} against {self.baseline}: {points} over {change.n} shared cases."


def regression(variant: VariantResults, baseline: VariantResults) -> Regression:
    """It regressed if a case went from always passing to never, or if the pass rate is shown to be lower."""
    before, after = _trials(baseline), _trials(variant)
    shared = [trial for trial in before if trial in after]
    lost = [before[trial][0].title for trial in shared if _share(before[trial]) == 1 and _share(after[trial]) == 0]
    # A case that is now skipped, errored or less fully checked could hide a regression.
    unverified = [
        results[0].title
        for (case, unchecked), results in before.items()
        if _share(results) and case in variant.by_case
        if not any(one.verdict and set(one.unchecked) <= set(unchecked) for one in variant.by_case[case])
    ]
    return Regression(baseline.name, _difference(after, before, shared), lost, unverified)


@dataclass(frozen=True)
class Choice:
    """The best variant on the cases that all share, and the cheapest that is shown to be within the margin of it.

    `behind` is each other variant's pass rate minus the best one's. `costs` are for one round of the shared cases.
    """

    best: str
    cheapest: str | None
    cases: int
    behind: dict[str, Estimate]
    costs: dict[str, float | None]


def choose(experiment: Experiment) -> Choice | None:
    """Among the finished variants that ran the same cases as the newest of them. None with fewer than two."""
    finished = [variant for variant in experiment.variants if variant.is_complete and variant.pass_rate]
    trials = {one.name: _trials(one) for one in finished if one.by_case.keys() == finished[-1].by_case.keys()}
    shared = [trial for trial in next(iter(trials.values()), {}) if all(trial in some for some in trials.values())]
    if len(trials) < 2 or not shared:
        return None
    costs = {name: _round_cost([some[trial] for trial in shared]) for name, some in trials.items()}
    by_cost = sorted(costs, key=lambda name: (costs[name] is None, costs[name]))
    best = max(by_cost, key=lambda name: round(fmean(_share(trials[name][trial]) for trial in shared), 12))
    behind = {name: gap for name in trials if name != best and (gap := _difference(trials[name], trials[best], shared))}
    near = [name for name in by_cost if name == best or behind[name].low >= -experiment.margin]
    cheapest = near[0] if all(costs[name] is not None for name in near) else None
    return Choice(best, cheapest, len(shared), behind, costs)


def _trials(variant: VariantResults) -> dict[Trial, list[Result]]:
    trials = defaultdict(list)
    for result in variant.results:
        if result.verdict:
            trials[result.case_sha256, result.unchecked].append(result)
    return dict(trials)


def _share(results: list[Result]) -> float:
    return fmean(result.verdict == "pass" for result in results)


def _difference(
    first: dict[Trial, list[Result]], second: dict[Trial, list[Result]], shared: list[Trial]
) -> Estimate | None:
    return paired_difference([_share(first[one]) for one in shared], [_share(second[one]) for one in shared])


def _round_cost(cases: list[list[Result]]) -> float | None:
    parts = (StageTotal(cost_usd=one.cost_usd and one.cost_usd / len(some)) for some in cases for one in some)
    return sum(parts, StageTotal()).cost_usd
