"""The program of the child process. It reads a call from standard input, and writes the answer to standard output.

To start quickly, it imports nothing but the module of the called function. That module must not import Django.
"""

import os
import pickle
import pkgutil
import resource
import sys
import threading
from contextlib import suppress
from typing import Any

# Exit statuses. Python itself uses 1 and 2.
EXIT_OUT_OF_MEMORY, EXIT_ORPHANED = 3, 4


class Refused(Exception):
    """The called function will not read the file. The message is for the user."""


def main(lifeline: int, max_bytes: int, max_seconds: int) -> None:
    threading.Thread(target=_end_with_parent, args=[lifeline], daemon=True).start()
    # The parent keeps the time. The limit on CPU time is for a parent that is frozen.
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_AS: max_bytes, resource.RLIMIT_CPU: max_seconds + 1}
    for kind, limit in limits.items():
        # This fails on macOS, which has no limit on memory, or if a lower limit is already set.
        with suppress(ValueError, OSError):
            resource.setrlimit(kind, (limit, limit))
    # What a library prints must not get into the answer.
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    try:
        pickle.dump(_call(*pickle.load(sys.stdin.buffer)), output)
    except MemoryError:
        os._exit(EXIT_OUT_OF_MEMORY)
    except BaseException as error:  # A Rust panic does not derive from Exception.
        sys.exit(" ".join(str(error).split()) or type(error).__name__)
    output.close()
    # This skips the libraries' cleaning up, which takes time.
    os._exit(0)


def _call(function: str, arguments: tuple[Any, ...]) -> Any:
    try:
        return pkgutil.resolve_name(function)(*arguments)
    except Refused as refusal:
        return refusal


def _end_with_parent(lifeline: int) -> None:
    """Exit when the parent's end of the pipe closes, as it does even if the parent is killed."""
    os.read(lifeline, 1)
    os._exit(EXIT_ORPHANED)
