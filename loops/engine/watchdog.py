"""Stops a step that computes for long: when its run is cancelled, or after a time limit."""

import time

from loops.contract.context import RunContext
from loops.contract.outcome import StepFailure
from loops.engine import fence

MAX_SECONDS = 300
_CHECK_SECONDS = 1.0


class Watchdog:
    """A node that goes through a list creates one as it starts, and calls `check` for each item."""

    def __init__(self, context: RunContext) -> None:
        self._context, self._started = context, time.monotonic()
        self._next_check = self._started + _CHECK_SECONDS

    def check(self) -> None:
        if (now := time.monotonic()) < self._next_check:
            return
        self._next_check = now + _CHECK_SECONDS
        if not self._context.is_trial:
            fence.check(self._context.run)
        if now - self._started > MAX_SECONDS:
            advice = "Does an expression go through a long list for each item?"
            raise StepFailure("timeout", f"The step has computed for over {MAX_SECONDS // 60} minutes. {advice}")
