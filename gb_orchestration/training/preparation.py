"""From what a user asked for to an eval that is ready to run."""

from gb_orchestration.models.engine import unanswered
from gb_orchestration.models.pinning import JudgeChoice
from gb_orchestration.models.prices import required_price
from gb_orchestration.models.profile import Profile
from gb_orchestration.project import Project, checked_name
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import Judging, list_judgings
from gb_orchestration.store.training import TrainedModel
from gb_orchestration.training.freshness import freshness
from gb_orchestration.training.plans import Options, judge_profile, load_plan, open_eval, plan_run
from gb_orchestration.training.subjects import check_served_apart, profile_to_ask


def prepare(
    project: Project, database: Database, model: TrainedModel, options: Options, judge: str | None
) -> tuple[Judging, list[str]]:
    """The eval, new or to be resumed, and what its user should know before it starts."""
    choice = JudgeChoice(checked_name(project.settings.judge if judge is None else judge, "judge"))
    run = plan_run(project, database, model, options)
    plan = load_plan(database, run)
    examples = plan.examples(database)
    if all(one.status != "complete" for one in list_judgings(database, "training", run, choice.key)):
        _check_usable(judge_profile(project, database, run, choice))
    remarks = []
    for subject in filter(None, (plan.model, plan.baseline)):
        profile = profile_to_ask(project, database, subject, examples)
        to_ask = sum(1 for _ in unanswered(database, profile, subject.calls("", examples)))
        if to_ask:
            _check_usable(profile)
            check_served_apart(subject, plan.baseline if plan.baseline and subject is plan.model else plan.model)
        if (
            subject.salt
            and subject is plan.model
            and to_ask < len({(one.system, one.question) for one in examples.values()})
        ):
            remarks.append(
                f"Stored responses of {model.name} are reused. If its server has new weights, add the model again."
            )
    state = freshness(project, [model])[model.id]
    if state.changed and plan.questions == "training" and not options.dataset:
        remarks.append(
            f"The dataset {plan.dataset} is {state.state}. The model is asked the copy that it was trained on."
        )
    return open_eval(project, database, run, choice)[0], remarks


def _check_usable(profile: Profile) -> None:
    """Refuse a missing price or key now, and not after the other model has been asked."""
    required_price(profile)
    profile.api_key()
