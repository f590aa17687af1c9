"""dagster-celery's executor, made to notice a lost worker.

Celery alone waits for ever on a task whose worker was killed. Here each task has two leases in the eval database: its
sender holds one while it wants the result, and the worker holds the other while it works.
"""

import functools
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import celery
import dagster as dg
import redis
from celery.exceptions import TaskRevokedError, WorkerLostError
from dagster._core.execution.retries import RetryMode
from dagster_celery.executor import CeleryExecutor

from gb_orchestration.automation.dead_runs import holding_run
from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.project import Project
from gb_orchestration.store.database import Database, open_database
from gb_orchestration.store.leases import LEASE_SECONDS, lease, live_leases

# A dead worker's leases were renewed at different moments, and all must have run out before another takes over.
SILENCE_SECONDS = LEASE_SECONDS / 6 + 2
PING_SECONDS = 10.0
MOST_SENDS = 3
RESUME = "What was done is kept. Start it again to resume."
_TIMEOUTS = {"socket_timeout": 10, "socket_connect_timeout": 10}


def wanted_lease(task_id: str) -> str:
    """The lease without which a worker drops or stops a task."""
    return f"task/{task_id}/wanted"


def working_lease(task_id: str) -> str:
    """The lease that shows that a task's worker is alive."""
    return f"task/{task_id}/working"


def celery_arguments(project: Project) -> dict[str, Any]:
    """How senders and workers reach Redis. The URL is no part of a run's config, so its password is never stored."""
    settings = {
        "broker_transport_options": {"max_retries": 3, **_TIMEOUTS},
        **{f"redis_{name}": seconds for name, seconds in _TIMEOUTS.items()},
        "result_backend_transport_options": {"retry_policy": {"max_retries": 3}},
        "task_default_queue": "dagster",
    }
    return {"broker": project.broker_url, "backend": project.broker_url, "config_source": settings}


class Delivery:
    """Stands in for a step's Celery result, and sends the step again when its worker is lost."""

    def __init__(self, database: Database, send: Callable[..., Any]) -> None:
        self.revoked = False
        self._database, self._send = database, send
        self._wanted = ExitStack()
        self._sends = 0
        self._start()

    def ready(self) -> bool:
        """Whether the step has ended."""
        with self._database.read() as connection:
            working = working_lease(self._result.id) in live_leases(connection)
        if self._result.ready() and not isinstance(self._result.result, WorkerLostError):
            if not self.revoked:
                _check_ran(self._result)
            return True
        if working:
            self._heard_at = time.monotonic()
        elif self.revoked:
            return True
        elif time.monotonic() - self._heard_at > SILENCE_SECONDS:
            self._recover()
        return False

    def get(self) -> Any:
        """The step's events."""
        self.close()
        if self.revoked:
            raise TaskRevokedError
        events = self._result.get()
        self._result.forget()
        return events

    def revoke(self) -> None:
        """Stop the step. It is ready once its worker has stored what it had."""
        self.revoked = True
        self.close()

    def close(self) -> None:
        """Stop wanting the task."""
        self._wanted.close()

    def _start(self) -> None:
        self.close()
        task_id = uuid.uuid4().hex
        self._wanted.enter_context(lease(self._database, wanted_lease(task_id), "This task"))
        try:
            self._result = self._send(task_id=task_id)
        except BaseException:
            self.close()
            raise
        self._sends += 1
        self._heard_at = time.monotonic()

    def _recover(self) -> None:
        app = self._result.app
        if not app.control.ping(timeout=PING_SECONDS, limit=1):
            raise Incomplete(f"No worker answers. Start one with `gb worker`. {RESUME}")
        self._heard_at = time.monotonic()
        if _has_waiting_tasks(app) and self._result.state == "PENDING":
            return
        with self._database.read() as connection:
            if working_lease(self._result.id) in live_leases(connection) or self._result.successful():
                return  # it started during the ping
        if self._sends == MOST_SENDS:
            raise Incomplete(f"A step lost its worker {MOST_SENDS} times. See if workers run out of memory. {RESUME}")
        self._start()


class WatchfulExecutor(CeleryExecutor):
    """Runs each step on a worker. However the run ends, its steps stop with it."""

    def __init__(self, project: Project) -> None:
        super().__init__(retries=RetryMode.ENABLED, **celery_arguments(project))  # type: ignore[no-untyped-call]
        self._database = open_database(project)
        self._deliveries: list[Delivery] = []

    def app_args(self) -> dict[str, Any]:
        database, deliveries = self._database, self._deliveries

        class Delivered(celery.Task):  # type: ignore[misc]
            def apply_async(self, *arguments: Any, **options: Any) -> Delivery:
                deliveries.append(Delivery(database, functools.partial(super().apply_async, *arguments, **options)))
                return deliveries[-1]

        return {**super().app_args(), "task_cls": Delivered}  # type: ignore[no-untyped-call]

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        with holding_run(plan_context):
            try:
                yield from super().execute(plan_context, execution_plan)  # type: ignore[no-untyped-call]
            except Exception as error:
                # Celery raises Redis's error, or one of its own from it.
                if cause := next((one for one in (error, error.__cause__) if isinstance(one, redis.RedisError)), None):
                    raise Incomplete(f"The broker failed: {str(cause).rstrip('.')}. {RESUME}") from None
                raise
            finally:
                for delivery in self._deliveries:
                    delivery.close()


@dg.executor(name="workers", requirements=dg.multiple_process_executor_requirements())
def on_workers(_: dg.InitExecutorContext) -> WatchfulExecutor:
    """Runs steps on the project's Celery workers."""
    return WatchfulExecutor(Project.current())


def _check_ran(result: Any) -> None:
    """A step's own failure is among its events. These kept it from running at all."""
    if result.failed():
        cause = " ".join(str(result.result).split())
        raise Incomplete(f"A worker could not run a step: {cause.rstrip('.')}. Its log says more. {RESUME}")
    if result.result is None:
        raise GbError("A worker uses another eval database. Give every host the same GB_DATABASE_URL.")


def _has_waiting_tasks(app: Any) -> bool:
    with app.connection_for_read() as connection:
        return bool(connection.default_channel.queue_declare(app.conf.task_default_queue).message_count)
