"""The job queue, and the only module that knows that it is procrastinate. A job may be delivered more than once."""

import asyncio
import logging
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple, TypeVar

import procrastinate
from django.db import close_old_connections
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone
from procrastinate.contrib.django import app as deferring_app
from procrastinate.contrib.django.models import ProcrastinateJob
from procrastinate.contrib.django.utils import connector_params
from procrastinate.exceptions import ConnectorException
from psycopg import AsyncConnection

from common.sql import query
from common.values.codec import decode

logger = logging.getLogger(__name__)

Unreachable = ConnectorException
Work = TypeVar("Work", bound=Callable[..., Any])

# Each queue has threads of its own in every worker, so that no kind of job holds up another.
THREADS = {"runs": 4, "deliveries": 8, "upkeep": 1}
_RETRY_SECONDS = 2
_PUT_OFF_SECONDS = 30


class Job(NamedTuple):
    work: Callable[..., Any]
    queue: str
    cron: str | None


JOBS: dict[str, Job] = {}


def job(name: str, queue: str = "runs", cron: str | None = None) -> Callable[[Work], Work]:
    """Registers a job. Its name is stored in the queue, so it outlives releases. A job that raises is tried again."""

    def register(work: Work) -> Work:
        JOBS[name] = Job(work, queue, cron)
        return work

    return register


def defer(name: str, *, at: datetime | None = None, priority: int = 0, lock: str | None = None, **ids: Any) -> None:
    """Joins the caller's transaction. Jobs with the same `lock` run one at a time."""
    options: dict[str, Any] = {"queue": JOBS[name].queue, "schedule_at": at, "priority": priority, "lock": lock}
    deferring_app.configure_task(name, **options).defer(**ids)


class QueuedJob(NamedTuple):
    id: int
    name: str
    ids: dict[str, Any]
    # When it is due, if not yet.
    later: datetime | None


def jobs_of(run_ids: list[str]) -> list[QueuedJob]:
    """The jobs with one of these as their `run_id`, also those that a worker has begun."""
    rows = query(
        """
        SELECT id, task_name, args::text, CASE WHEN scheduled_at > now() THEN scheduled_at END FROM procrastinate_jobs
        WHERE status IN ('todo', 'doing') AND args->>'run_id' = ANY(%s) ORDER BY id
        """,
        [run_ids],
    )
    return [QueuedJob(id, name, decode(ids), later) for id, name, ids, later in rows]


def do_here(job: QueuedJob) -> bool:
    """False if a worker has it. It is put off and only then deleted, so that it outlives this process."""
    put_off = """
        UPDATE procrastinate_jobs SET scheduled_at = now() + make_interval(secs => %s)
        WHERE id = %s AND status = 'todo' AND (scheduled_at IS NULL OR scheduled_at <= now()) RETURNING id
    """
    if not query(put_off, [_PUT_OFF_SECONDS, job.id]):
        return False
    JOBS[job.name].work(**job.ids)
    query("DELETE FROM procrastinate_jobs WHERE id = %s AND status = 'todo'", [job.id])
    return True


def redeliver_stalled(silent_seconds: float) -> None:
    """Procrastinate leaves the jobs of a dead worker as they are."""
    silent = Q(worker=None) | Q(worker__last_heartbeat__lt=Now() - timedelta(seconds=silent_seconds))
    for job_id in ProcrastinateJob.objects.filter(silent, status="doing").values_list("id", flat=True):
        # Another process may have been quicker.
        with suppress(ConnectorException):
            deferring_app.job_manager.retry_job_by_id(job_id, timezone.now())


def work(heartbeat_seconds: float) -> None:
    """Runs jobs until SIGINT or SIGTERM, and lets those that have begun finish."""
    asyncio.run(_work_until_signalled(heartbeat_seconds, connector_params()))


async def _work_until_signalled(heartbeat_seconds: float, database: dict[str, Any]) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    loop.set_default_executor(ThreadPoolExecutor(sum(THREADS.values()) + 1, "job"))
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)
    workers = [asyncio.create_task(_keep_working(queue, heartbeat_seconds, database, stop)) for queue in THREADS]
    await stop.wait()
    for worker in workers:
        worker.cancel()
    await asyncio.wait(workers)


async def _keep_working(queue: str, heartbeat_seconds: float, database: dict[str, Any], stop: asyncio.Event) -> None:
    """Procrastinate's worker ends when it loses the database, or when it wakes from a freeze to find itself pruned."""
    while not stop.is_set():
        app = _working_app(queue, database)
        try:
            async with app.open_async():
                await app.run_worker_async(
                    queues=[queue],
                    concurrency=THREADS[queue],
                    delete_jobs="always",
                    install_signal_handlers=False,
                    update_heartbeat_interval=heartbeat_seconds,
                    fetch_job_polling_interval=min(heartbeat_seconds, 0.5),
                )
        except Exception as error:
            logger.warning("The worker for %s starts again after an error: %s", queue, error.__cause__ or error)
        if not stop.is_set():
            await asyncio.sleep(0.5)


def _working_app(queue: str, database: dict[str, Any]) -> procrastinate.App:
    """Not the deferring app with another connector: jobs that jobs defer must stay in Django's transactions."""
    connector = procrastinate.PsycopgConnector(
        kwargs=database, min_size=1, max_size=2, timeout=5, configure=_commit_each_statement
    )
    app = procrastinate.App(connector=connector)
    for name, each in JOBS.items():
        if each.queue == queue:
            retry = procrastinate.RetryStrategy(max_attempts=1 if each.cron else None, wait=_RETRY_SECONDS)
            task = app.task(name=name, queue=queue, retry=retry)(_with_live_connection(each.work))
            if each.cron:
                app.periodic(cron=each.cron)(task)
    return app


async def _commit_each_statement(connection: AsyncConnection) -> None:
    """A worker that froze between fetching a job and its COMMIT would keep that job locked from all others."""
    await connection.set_autocommit(True)


def _with_live_connection(work: Callable[..., Any]) -> Callable[..., None]:
    def run(timestamp: int | None = None, **ids: Any) -> None:
        close_old_connections()
        work(**ids)

    return run
