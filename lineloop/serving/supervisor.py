"""Keeps child processes running until it is told to stop."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

logger = logging.getLogger(__name__)

GRACE_SECONDS = 25
_RESTART_PAUSE_SECONDS = 1


@dataclass
class Child:
    """A process that the supervisor keeps running."""

    name: str
    arguments: Sequence[str]
    pass_fds: Sequence[int] = ()
    process: subprocess.Popen | None = None
    started_at: float = float("-inf")

    def keep_running(self) -> None:
        """Start the process if it is not running, but no sooner than a second after its last start."""
        if self.process and self.process.poll() is not None:
            logger.warning("The %s ended with status %s, and is being restarted", self.name, self.process.returncode)
            self.reap()
        if self.process is None and time.monotonic() - self.started_at > _RESTART_PAUSE_SECONDS:
            # In a process group of its own, so that Ctrl-C reaches only the supervisor, which stops it gracefully.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "lineloop.serving.child", *self.arguments],
                stdin=subprocess.PIPE,
                pass_fds=self.pass_fds,
                process_group=0,
            )
            self.started_at = time.monotonic()

    def is_alive(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def reap(self) -> None:
        """Kill the child and any process left in its group."""
        if self.process:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.communicate()
            self.process = None


def supervise(children: Sequence[Child]) -> None:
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
        time.sleep(0.1)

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
