"""The time and the retries that one pass of a Repeat may use."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from common.values.arithmetic import Number


@dataclass(slots=True)
class PassLimits:
    retries: int
    # Gives the pause in seconds before a retry, by its number from 1.
    backoff: Callable[[int], float]
    timeout_seconds: Number | None
    # A failure of this pass would fail the enclosing pass too.
    fails_outer: bool
    outer: "PassLimits | None"
    tries: int = 1
    # When the current try began. Pauses do not count, so they move it forward.
    started: float = field(default_factory=time.monotonic)

    @property
    def seconds_spent(self) -> float:
        return time.monotonic() - self.started

    def restore(self, tries: int, seconds_spent: float) -> None:
        """Continue the counts of a pass that was suspended."""
        self.tries, self.started = tries, time.monotonic() - seconds_spent

    def seconds_left(self) -> float:
        own = math.inf if self.timeout_seconds is None else float(self.timeout_seconds) - self.seconds_spent
        return min(own, self.outer.seconds_left()) if self.outer else own

    @property
    def can_start_over(self) -> bool:
        """Whether new limits would do as well, for this pass and the enclosing ones: no time or retry is counted."""
        return self.timeout_seconds is None and self.tries == 1 and (self.outer is None or self.outer.can_start_over)

    def exclude_pause(self, seconds: float) -> None:
        """Keep a pause from counting against this pass and the enclosing ones."""
        self.started += seconds
        if self.outer:
            self.outer.exclude_pause(seconds)

    def restart_clock(self) -> None:
        self.started = time.monotonic()

    @property
    def outer_is_out_of_time(self) -> bool:
        return self.outer is not None and self.outer.seconds_left() <= 0

    def timeout_message(self) -> str:
        if self.outer and self.outer_is_out_of_time:
            return self.outer.timeout_message()
        return f"The pass took longer than its timeoutSeconds of {self.timeout_seconds}."

    def use_retry(self) -> float | None:
        """Use up one retry, and return the pause before it. Return None if there is no retry left.

        It may be a retry of the enclosing pass: that one resumes at its failed step, which lies in this pass.
        """
        if self.outer and (self.outer_is_out_of_time or (self.fails_outer and not self.retries)):
            pause = self.outer.use_retry()
        else:
            pause = self.backoff(self.tries) if self.tries <= self.retries else None
        if pause is not None:
            self.tries += 1
            self.restart_clock()
        return pause
