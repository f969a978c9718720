"""Limits how many passes are under way at once, whether they run or wait."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from typing import Any, Self

from loops.contract.context import RunContext
from loops.engine import clock
from loops.engine.turns import release_run_lock, turns_of


class Window:
    def __init__(self, context: RunContext, width: int, run_pass: Callable[[int], datetime | None]) -> None:
        self._context, self._width, self._run_pass = context, width, run_pass
        self._running: dict[Future[datetime | None], int] = {}
        self._waiting: dict[int, datetime] = {}
        self._pool: ThreadPoolExecutor | None = None
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        reserve = self._width > 1 and turns_of(self._context).reserve_threads(self._width)
        if reserve and (threads := self._resources.enter_context(reserve)):
            self._pool, self._width = ThreadPoolExecutor(threads, "pass"), threads
        return self

    def __exit__(self, *error: Any) -> None:
        with self._resources:
            if self._pool:
                with release_run_lock(self._context):
                    self._pool.shutdown(cancel_futures=True)

    @property
    def wake_at(self) -> datetime:
        return min(self._waiting.values())

    def begin(self, index: int) -> None:
        if self._pool:
            self._running[self._pool.submit(turns_of(self._context).take_turn, partial(self._run_pass, index))] = index
        elif wake_at := self._run_pass(index):
            self._waiting[index] = wake_at

    def make_room(self) -> bool:
        """Wait until another pass may begin. Return False if none can before `wake_at`."""
        return not (self._running or self._waiting) or self._shrink_to(self._width - 1)

    def drain(self) -> bool:
        """Wait until all passes have ended. Return False if some wait until `wake_at`."""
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
        with release_run_lock(self._context):
            ended, _ = wait(self._running, seconds, FIRST_COMPLETED)
        for future in ended:
            index = self._running.pop(future)
            if wake_at := future.result():
                self._waiting[index] = wake_at
