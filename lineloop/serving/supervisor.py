"""Keeps child processes running until it is told to stop."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from django.conf import settings

logger = logging.getLogger(__name__)

GRACE_SECONDS = 25
_RESTART_PAUSE_SECONDS = 1
_TICK_SECONDS = 0.1
# Library code can hold the GIL for seconds, as when it parses a large document.
_MIN_FROZEN_SECONDS = 10


@dataclass
class Child:
    """A process that the supervisor keeps running."""

    name: str
    arguments: Sequence[str]
    pass_fds: Sequence[int] = ()
    process: subprocess.Popen | None = None
    started_at: float = float("-inf")
    # The pipe on which the process sends its signs of life.
    _pipe: int = -1
    # Counted in the supervisor's own ticks, so that a machine which was suspended does not look like a frozen child.
    _silent_seconds: float = 0

    def keep_running(self) -> None:
        """Replace the process if it has ended or frozen, but no sooner than a second after its last start."""
        if self.process and self.process.poll() is not None:
            logger.warning("The %s ended with status %s, and is being restarted", self.name, self.process.returncode)
            self.reap()
        elif self.process and self._is_frozen():
            logger.warning("The %s has not responded for %d s, and is being restarted", self.name, self._silent_seconds)
            self.reap()
        if self.process is None and time.monotonic() - self.started_at > _RESTART_PAUSE_SECONDS:
            self._start()

    def _start(self) -> None:
        self._pipe, childs_end = os.pipe()
        os.set_blocking(self._pipe, False)
        # In a process group of its own, so that Ctrl-C reaches only the supervisor, which stops it gracefully.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "lineloop.serving.child", str(childs_end), *self.arguments],
            stdin=subprocess.PIPE,
            pass_fds=[childs_end, *self.pass_fds],
            process_group=0,
        )
        os.close(childs_end)
        self.started_at, self._silent_seconds = time.monotonic(), 0

    def _is_frozen(self) -> bool:
        """Tell whether the process has been silent for so long that its runs have been taken over anyway."""
        self._silent_seconds += _TICK_SECONDS
        with suppress(BlockingIOError):
            if os.read(self._pipe, 4096):
                self._silent_seconds = 0
        return self._silent_seconds > max(settings.LINELOOP_RECOVERY_SECONDS, _MIN_FROZEN_SECONDS)

    def is_alive(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def reap(self) -> None:
        """Kill the child and any process left in its group."""
        if self.process:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.communicate()
            os.close(self._pipe)
            self.process = None


def supervise(children: Sequence[Child], on_stop: Callable[[], None]) -> None:
    """Keep the children running until SIGINT, SIGTERM or SIGHUP, then give them time to finish their work.

    A second signal kills them at once.
    """
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:
            signal.signal(number, lambda received, frame: signals.append(received))
    while not signals:
        for child in children:
            child.keep_running()
        time.sleep(_TICK_SECONDS)

    on_stop()
    for child in children:
        if child.process:
            child.process.terminate()
    # After SIGHUP there is no terminal to print to.
    with suppress(OSError):
        print(f"Stopping. Work in progress gets {GRACE_SECONDS} seconds; a second Ctrl-C ends it.", flush=True)
    # `uv run` passes Ctrl-C on, so one press can arrive twice.
    time.sleep(0.2)
    signals.clear()
    deadline = time.monotonic() + GRACE_SECONDS
    while any(child.is_alive() for child in children) and not signals and time.monotonic() < deadline:
        time.sleep(0.05)
    for child in children:
        child.reap()
