"""The data inside the page: an index of every row, and compressed chunks of tasks that open on demand."""

import base64
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import orjson
from markupsafe import Markup

from gb_orchestration.grading import generation
from gb_orchestration.grading.answers import Answers
from gb_orchestration.grading.plan import pair_item
from gb_orchestration.grading.run import UNPAIRED
from gb_orchestration.grading.verdict.against import Against
from gb_orchestration.grading.verdict.between import answer_words
from gb_orchestration.grading.verdict.build import Review
from gb_orchestration.grading.verdict.figures import PREFERENCE
from gb_orchestration.grading.verdict.grades import was_asked
from gb_orchestration.grading.verdict.slices import Grouping
from gb_orchestration.report.grading.task_table import GAPS, fixed_sides, grading_judge, task_columns
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import list_judgings
from gb_orchestration.store.verdicts import attempts_behind

CHUNK_TASKS = 200
PAYLOAD_BYTES = 50_000_000  # before compression


def packed(value: object) -> Markup:
    """JSON, deflated and in base64, which no text can break out of."""
    written = orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)
    return Markup(base64.b64encode(zlib.compress(written, 1)).decode())


def index(review: Review, groupings: Sequence[Grouping], against: Against | None) -> dict[str, Any]:
    """What the table shows, sorts and filters by, with an entry for each pair."""
    layout, snapshot, columns = review.layout, review.layout.snapshot, task_columns(review)
    fails_checks = (layout.checks[layout.a] == 0) | ((layout.checks[layout.b] == 0) & (layout.b != UNPAIRED))
    return {
        "run": review.verdict.run,
        "lead": review.verdict.lead,
        "gradingJudge": grading_judge(review, columns),
        "preference": PREFERENCE,
        "chunkTasks": CHUNK_TASKS,
        "gaps": GAPS,
        "ids": [task.id for task in snapshot.tasks],
        "models": snapshot.models,
        "showModels": fixed_sides(review) is None,
        "task": layout.pair_task,
        "sides": [np.where(side == UNPAIRED, -1, layout.model[side]) for side in (layout.a, layout.b)],
        "columns": columns,
        "human": dict.fromkeys(review.labels.win, "split") | review.labels.truth,
        "failsChecks": np.flatnonzero(fails_checks),
        "worse": [one.task_id for one in against.worse] if against else [],
        "slices": [{"column": one.column, "values": one.values, "codes": one.codes[layout.a]} for one in groupings],
    }


def chunks(review: Review) -> Iterator[dict[str, Any]]:
    """Each run of tasks, with its texts and every judge's probabilities in hundredths."""
    layout, snapshot = review.layout, review.layout.snapshot
    asked = [
        (judge, name, answers, np.rint(np.nan_to_num(answers.p) * 100).astype(np.uint8), _reasons(answers))
        for judge, results in review.results.judges.items()
        for name, answers in results.answers.items()
        if was_asked(answers)
    ]
    for tasks, responses, pairs in _spans(review):
        answers = []
        for judge, name, one, hundredths, reasons in asked:
            rows = pairs if one.on_pairs else responses
            answers.append(
                {"judge": judge, "question": name, "onPairs": one.on_pairs, "labels": answer_words(one.question)}
                | {
                    "status": one.status[rows],
                    "p": hundredths[rows],
                    "reasons": reasons[rows].tolist() if one.reasons else [],
                }
            )
        sides = [np.where(side[pairs] == UNPAIRED, -1, side[pairs] - responses.start) for side in (layout.a, layout.b)]
        texts = [task.as_json() for task in snapshot.tasks[tasks]]
        yield {"tasks": texts, "firstPair": pairs.start, "sides": sides, "answers": answers}


def traces(database: Database, review: Review) -> Iterator[dict[int, list[dict[str, Any]]]]:
    """The attempts of each chunk's tasks, by position, for as many chunks as fit."""
    run, snapshot, size = review.results.run, review.layout.snapshot, 0
    writers = list_judgings(database, "generation", run.name)
    judgings = [one.judging for one in review.results.judges.values() if one.plan.profile]
    for tasks, responses, pairs in _spans(review):
        singles = {
            str(row): (snapshot.response_task[row], snapshot.responses[row].model)
            for row in range(responses.start, responses.stop)
        }
        shown = {
            pair_item(row, order): (
                snapshot.pair_task[row],
                "{} as A, {} as B".format(
                    *(snapshot.responses[side].model for side in snapshot.pairs[row][:: 1 if order else -1])
                ),
            )
            for row in range(pairs.start, pairs.stop)
            for order in (True, False)
        }
        asked = [
            (one, generation.STAGE, {str(at): (at, one.judge) for at in range(tasks.start, tasks.stop)})
            for one in writers
        ]
        asked += [
            (one, stage.id, shown if run.workflow.on_pairs(stage) else singles)
            for one in judgings
            for stage in run.workflow.evaluated
        ]
        found: dict[int, list[dict[str, Any]]] = {}
        for judging, stage, subjects in asked:
            for item, attempt in attempts_behind(database, judging.id, stage, subjects):
                size += len(attempt["request"]) + len(attempt["response"])
                attempt |= {name: attempt[name].decode(errors="replace") for name in ("request", "response")}
                position, subject = subjects[item]
                found.setdefault(position, []).append(
                    {"judge": judging.judge, "stage": stage, "subject": subject} | attempt
                )
        if size > PAYLOAD_BYTES:
            return
        yield found


def _spans(review: Review) -> Iterator[tuple[slice, slice, slice]]:
    """Each chunk's tasks, responses and pairs."""
    layout, count = review.layout, review.verdict.tasks
    edges = [*range(0, count, CHUNK_TASKS), count]
    responses, pairs = (np.searchsorted(tasks, edges).tolist() for tasks in (layout.response_task, layout.pair_task))
    for at in range(len(edges) - 1):
        yield slice(*edges[at : at + 2]), slice(*responses[at : at + 2]), slice(*pairs[at : at + 2])


def _reasons(answers: Answers) -> np.ndarray:
    reasons = np.full(len(answers.status), None, dtype=object)
    reasons[list(answers.reasons)] = list(answers.reasons.values())
    return reasons
