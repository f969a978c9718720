"""A few times a second, a Repeat says how far it has come, and sees whether its run was cancelled."""

import time

from loops.engine import fence
from loops.nodes.repeat.passes import Passes

_TICK_SECONDS = 0.2


class Ticker:
    def __init__(self, passes: Passes) -> None:
        self._frame, self._total = passes.frame, passes.items.total
        self._due_at = time.monotonic() + _TICK_SECONDS

    def is_due(self) -> bool:
        return time.monotonic() >= self._due_at

    def tick(self, done: int) -> None:
        run, self._due_at = self._frame.run, time.monotonic() + _TICK_SECONDS
        if self._frame.path:
            fence.check(run)
        else:
            run.progress = {"node": self._frame.node.name, "done": done, "total": self._total}
            fence.save_progress(run)
