"""The program that the supervisor starts as a child process. Its arguments are `PIPE web SOCKET` or `PIPE worker`."""

import fcntl
import os
import select
import signal
import socket
import sys
import threading
import time
from contextlib import suppress

from lineloop import cli
from lineloop.startup import load_django


def _stop_with_supervisor() -> None:
    """Arrange for this process to get SIGTERM when the supervisor ends, even if the supervisor is killed.

    Standard input is a pipe from the supervisor, which raises SIGIO when it closes.
    """
    signal.signal(signal.SIGIO, lambda number, frame: signal.raise_signal(signal.SIGTERM))
    fcntl.fcntl(sys.stdin, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(sys.stdin, fcntl.F_SETFL, os.O_ASYNC)
    # The supervisor writes nothing, so a readable pipe was closed while this process was still starting.
    if select.select([sys.stdin], [], [], 0)[0]:
        signal.raise_signal(signal.SIGTERM)


def _send_signs_of_life(pipe: int) -> None:
    """Write to the supervisor's pipe every second, for as long as Python code can run in this process."""
    os.set_inheritable(pipe, False)
    with suppress(BrokenPipeError):
        while os.write(pipe, b"."):
            time.sleep(1)


def _serve(listener: int) -> None:
    cli.use_settings(as_service=True)
    load_django()
    # This module needs Django's models.
    from lineloop.serving import web

    web.serve(socket.socket(fileno=listener))


if __name__ == "__main__":
    _stop_with_supervisor()
    threading.Thread(target=_send_signs_of_life, args=[int(sys.argv[1])], name="signs of life", daemon=True).start()
    if sys.argv[2] == "web":
        _serve(int(sys.argv[3]))
    else:
        cli.main(["worker"])
