"""The program that the supervisor starts as a child process. Its arguments are `web SOCKET COUNT` or `worker`."""

import fcntl
import os
import select
import signal
import sys
import time
from contextlib import suppress
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from lineloop import cli
from lineloop.monitoring.logs import JSONFormatter
from lineloop.serving.supervisor import GRACE_SECONDS

_THREADS = 8
# A client that sends or reads nothing for this long is disconnected, which frees its thread.
_IDLE_TIMEOUT_SECONDS = 60
_DISCARD_SECONDS = 10


def _discard_unread_body(worker: Any, request: Any, environ: Any, response: Any) -> None:
    """Read and discard what is left of a request's body.

    Most clients send their whole body before they read the response, so closing early would hide a 401 or a 413.
    """
    deadline = time.monotonic() + _DISCARD_SECONDS
    with suppress(OSError):
        while time.monotonic() < deadline and request.body.read(256 * 1024):
            pass


class JSONLogger(Logger):  # type: ignore[misc]
    """gunicorn's logger, with Lineloop's log format."""

    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        for handler in self.error_log.handlers:
            handler.setFormatter(JSONFormatter())


class WebServer(BaseApplication):  # type: ignore[misc]
    """gunicorn with `count` processes, on the socket whose file descriptor the supervisor has passed down."""

    def __init__(self, socket: str, count: str) -> None:
        self.options = {
            "bind": f"fd://{socket}",
            "workers": int(count),
            "worker_class": "gthread",
            "threads": _THREADS,
            "graceful_timeout": GRACE_SECONDS,
            "loglevel": "warning",
            "logger_class": JSONLogger,
            "post_request": _discard_unread_body,
            "control_socket_disable": True,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from lineloop.wsgi import application

        def with_idle_timeout(environ: Any, start_response: Any) -> Any:
            environ["gunicorn.socket"].settimeout(_IDLE_TIMEOUT_SECONDS)
            return application(environ, start_response)

        return with_idle_timeout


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


if __name__ == "__main__":
    _stop_with_supervisor()
    if sys.argv[1] == "web":
        WebServer(*sys.argv[2:]).run()
    else:
        cli.main(["worker"])
