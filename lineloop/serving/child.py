"""What the supervisor starts: `web SOCKET COUNT` or `worker`."""

import fcntl
import os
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
# A client that sends or reads nothing for this long gives its thread back.
_SILENCE_SECONDS = 60
_DISCARD_SECONDS = 10


def _discard_unread_body(worker: Any, request: Any, environ: Any, response: Any) -> None:
    """Most clients send their whole body before they read the answer. Closing on them would hide a 401 or a 413."""
    deadline = time.monotonic() + _DISCARD_SECONDS
    with suppress(OSError):
        while time.monotonic() < deadline and request.body.read(256 * 1024):
            pass


class JSONLogger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        for handler in self.error_log.handlers:
            handler.setFormatter(JSONFormatter())


class Web(BaseApplication):  # type: ignore[misc]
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

        def impatient(environ: Any, start_response: Any) -> Any:
            environ["gunicorn.socket"].settimeout(_SILENCE_SECONDS)
            return application(environ, start_response)

        return impatient


def _stop_with_supervisor() -> None:
    """Standard input is a pipe from it, which raises SIGIO when it closes: even if the supervisor is killed."""
    signal.signal(signal.SIGIO, lambda number, frame: signal.raise_signal(signal.SIGTERM))
    fcntl.fcntl(sys.stdin, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(sys.stdin, fcntl.F_SETFL, os.O_ASYNC)


if __name__ == "__main__":
    _stop_with_supervisor()
    if sys.argv[1] == "web":
        Web(*sys.argv[2:]).run()
    else:
        cli.main(["worker"])
