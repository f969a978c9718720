"""The passes that have begun and not ended: at most `concurrency`, whether they run or wait."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from typing import Any, Self

from loops.engine import clock
from loops.engine.turns import Turns, aside
from loops.models import Run


class Window:
    def __init__(self, run: Run, width: int, perform: Callable[[int], datetime | None]) -> None:
        """`perform` walks a pass to its end, or to a wait, and then says until when."""
        self._run, self._width, self._perform = run, width, perform
        self._running: dict[Future[datetime | None], int] = {}
        self._waiting: dict[int, datetime] = {}
        self._pool: ThreadPoolExecutor | None = None
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        if self._width > 1 and (threads := self._resources.enter_context(Turns.of(self._run).threads(self._width))):
            self._pool, self._width = ThreadPoolExecutor(threads, "pass"), threads
        return self

    def __exit__(self, *error: Any) -> None:
        with self._resources, aside(self._run):
            if self._pool:
                self._pool.shutdown(cancel_futures=True)

    @property
    def wake_at(self) -> datetime:
        return min(self._waiting.values())

    def begin(self, index: int) -> None:
        if self._pool:
            self._running[self._pool.submit(Turns.of(self._run).take, partial(self._perform, index))] = index
        elif wake_at := self._perform(index):
            self._waiting[index] = wake_at

    def make_room(self) -> bool:
        """False if there is none until `wake_at`."""
        return self._shrink_to(self._width - 1)

    def drain(self) -> bool:
        return self._shrink_to(0)

    def _shrink_to(self, size: int) -> bool:
        while len(self._running) + len(self._waiting) > size:
            seconds = (self.wake_at - clock.now()).total_seconds() if self._waiting else None
            if seconds is not None and seconds <= 0:
                due = min(self._waiting, key=self._waiting.__getitem__)
                del self._waiting[due]
                self.begin(due)
            elif self._running:
                self._collect(seconds)
            else:
                return False
        return True

    def _collect(self, seconds: float | None) -> None:
        with aside(self._run):
            ended, _ = wait(self._running, seconds, FIRST_COMPLETED)
        for future in ended:
            index = self._running.pop(future)
            if wake_at := future.result():
                self._waiting[index] = wake_at
