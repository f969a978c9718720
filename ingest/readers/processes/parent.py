"""Starts a child process for one call, and waits for its answer."""

import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryFile
from typing import Any, NamedTuple

from ingest.readers.processes import child
from ingest.readers.reading import UnreadableDocument

CHECK_SECONDS = 0.5
_PROGRAM = f"import sys, {child.__name__} as child; child.main(*map(int, sys.argv[1:]))"
# Libraries start a thread for each core, and each thread reserves memory that counts towards the limit.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}


class Caps(NamedTuple):
    """How much memory and time a child process may take."""

    bytes: int
    seconds: int


class ChildFailed(Exception):
    """The child process gave no answer. The message is the last thing that it printed, or says how it ended."""


class ChildOutOfMemory(ChildFailed):
    """The child process needed more memory than its cap."""


class ChildTimedOut(ChildFailed):
    """The child process needed more time than its cap."""


def call_in_child(function: str, *arguments: Any, caps: Caps, check: Callable[[], None] = lambda: None) -> Any:
    """Call the function named `module:function` in a new process, and return its result.

    `check` is called twice a second meanwhile. If it raises, the process is killed. If the function raises `Refused`,
    this raises UnreadableDocument with the same message.
    """
    deadline = time.monotonic() + caps.seconds
    with _start((function, arguments), caps) as process:
        while not (streams := _wait(process)):
            check()
            if time.monotonic() > deadline:
                raise ChildTimedOut
    output, errors = streams
    if process.returncode:
        raise _failure(process.returncode, errors)
    answer = pickle.loads(output)
    if isinstance(answer, child.Refused):
        raise UnreadableDocument(str(answer))
    return answer


@contextmanager
def _start(call: tuple[str, tuple[Any, ...]], caps: Caps) -> Iterator[subprocess.Popen[bytes]]:
    """Start the process, and kill it if it is still running when the block ends."""
    childs_end, own_end = os.pipe()
    with os.fdopen(childs_end), os.fdopen(own_end, "w"), TemporaryFile() as request:
        pickle.dump(call, request)
        request.seek(0)
        with subprocess.Popen(
            # -P keeps the current folder off the import path.
            [sys.executable, "-P", "-c", _PROGRAM, str(childs_end), str(caps.bytes), str(caps.seconds)],
            stdin=request,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[childs_end],
            env=os.environ | _ONE_THREAD,
            # Ctrl-C reaches the whole process group, but a worker finishes its runs before it stops.
            process_group=0,
        ) as process:
            try:
                yield process
            finally:
                process.kill()


def _wait(process: subprocess.Popen[bytes]) -> tuple[bytes, bytes] | None:
    """Return the process's output and errors, or None if it has not ended within CHECK_SECONDS."""
    with suppress(subprocess.TimeoutExpired):
        return process.communicate(timeout=CHECK_SECONDS)
    return None


def _failure(status: int, errors: bytes) -> ChildFailed:
    # Rust and C++ abort the process when they cannot allocate memory.
    if status in (child.EXIT_OUT_OF_MEMORY, -signal.SIGABRT):
        return ChildOutOfMemory()
    if status < 0:
        return ChildFailed(f"its reader was ended by signal {-status}")
    last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
    return ChildFailed(last_line or f"its reader ended with status {status}")
