"""The time and the attempts that one pass of a Repeat may spend."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from common.values.arithmetic import Number


@dataclass(slots=True)
class Attempts:
    retries: int
    # The pause in seconds before a retry, by its number from 1.
    backoff: Callable[[int], float]
    timeout_seconds: Number | None
    # Those of the enclosing pass, and whether this pass's failure would be that one's too.
    outer: "Attempts | None"
    fails_outer: bool
    count: int = 1
    # Moved forward by waits, which do not count.
    started: float = field(default_factory=time.monotonic)

    @property
    def spent(self) -> float:
        return time.monotonic() - self.started

    def go_on_from(self, count: int, spent: float) -> None:
        self.count, self.started = count, time.monotonic() - spent

    def seconds_left(self) -> float:
        own = math.inf if self.timeout_seconds is None else float(self.timeout_seconds) - self.spent
        return min(own, self.outer.seconds_left()) if self.outer else own

    def set_aside(self, seconds: float) -> None:
        self.started += seconds
        if self.outer:
            self.outer.set_aside(seconds)

    def restart_clock(self) -> None:
        self.started = time.monotonic()

    @property
    def outer_is_out_of_time(self) -> bool:
        return self.outer is not None and self.outer.seconds_left() <= 0

    def timeout_message(self) -> str:
        if self.outer and self.outer_is_out_of_time:
            return self.outer.timeout_message()
        return f"The pass took longer than its timeoutSeconds of {self.timeout_seconds}."

    def take_another(self) -> float | None:
        """The pause before the next attempt, or None if there is none.

        An outer pass that is tried again goes on from its failed step, which lies in this one.
        """
        if self.outer and (self.outer_is_out_of_time or (self.fails_outer and not self.retries)):
            pause = self.outer.take_another()
        else:
            pause = self.backoff(self.count) if self.count <= self.retries else None
        if pause is not None:
            self.count += 1
            self.restart_clock()
        return pause
