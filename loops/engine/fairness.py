"""Shares the workers' threads among pipelines, so that neither a backlog nor a long Repeat holds up the others.

The queue hands out jobs in the order of their arrival. Two rules correct that, and both favour the pipeline with the
fewest running runs: its oldest queued run may overtake a job, and a Repeat gives its thread up for it.
"""

import random
import time
from uuid import UUID

from loops.contract.context import RunContext, per_attempt
from loops.contract.outcome import Interruption
from loops.engine import queries, queue
from loops.engine.transitions import BEGUN_PRIORITY, SUSPECT_AFTER_LOST_ATTEMPTS

_MIN_SLICE_SECONDS = 1.0
# A slice lasts at least this many times as long as it took to set the run up, which resuming it must repeat.
_SETUPS_PER_SLICE = 5


class GiveWay(Interruption):
    """The attempt ends between two passes, or before a step. The run is queued, and resumes from what it has saved."""

    def __init__(self, lock: str | None = None) -> None:
        # The runs that are queued with the same lock resume one at a time.
        self.lock = lock


def overtaking_run(run_id: str) -> UUID | None:
    """Return another pipeline's run if it is to start before this one. Outside a worker, none is."""
    if not queue.busy_threads("runs"):
        return None
    shares = queries.pipeline_shares(run_id, SUSPECT_AFTER_LOST_ATTEMPTS)
    # Chance breaks a tie. By age, a new pipeline would wait for as many backlogs as there are threads.
    return min(shares, key=lambda each: (each.running, random.random())).next_run if shares else None


class TimeSlice:
    """How long an attempt keeps its thread before it gives way to runs that wait for one."""

    def __init__(self, context: RunContext) -> None:
        self._run, self._cpu_at_start = context.run, time.thread_time()
        self._ends_at: float | None = None

    def begin(self) -> None:
        """Start the slice, unless it has started. Only a Repeat whose passes commit can give way."""
        if self._ends_at is None:
            setup_seconds = time.thread_time() - self._cpu_at_start
            self._ends_at = time.monotonic() + max(_MIN_SLICE_SECONDS, _SETUPS_PER_SLICE * setup_seconds)

    def should_give_way(self) -> bool:
        if self._ends_at is None or time.monotonic() < self._ends_at:
            return False
        if queue.busy_threads("runs") == queue.THREADS["runs"] and self._is_thread_wanted():
            return True
        self._ends_at = time.monotonic() + _MIN_SLICE_SECONDS
        return False

    def _is_thread_wanted(self) -> bool:
        shares = queries.pipeline_shares(self._run.id, SUSPECT_AFTER_LOST_ATTEMPTS)
        own = next((each.running for each in shares if each.next_run is None), 0)
        return any(each.running < own for each in shares) or queue.has_due_job("runs", BEGUN_PRIORITY)


time_slice_of = per_attempt(TimeSlice)
