"""Real `lineloop` processes."""

import os
import re
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from django.conf import settings

from lineloop.postgres.sharing import join
from tests.support.api import Api
from tests.support.forking import ForkedProcess

LINELOOP = [sys.executable, str(settings.BASE_DIR / "manage.py")]
EXCLUDE_NEWER = tomllib.loads((settings.BASE_DIR / "pyproject.toml").read_text())["tool"]["uv"]["exclude-newer"]


def eventually(condition, seconds=60):
    """Waits on state: returns the condition's first true value."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not true within {seconds} seconds"
        time.sleep(pause)
        # Quick at first, but a long wait must not take the CPU from what it waits for.
        pause = min(pause * 1.5, 0.1)
    return value


def process_table():
    """Each living process's parent and state, by its id."""
    rows = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat="], text=True).splitlines()
    return {int(pid): (int(parent), state) for pid, parent, state in map(str.split, rows) if state[0] != "Z"}


def family(pid):
    """The process and its descendants, parents first."""
    table, members = process_table(), [pid]
    for member in members:
        members += [child for child, (parent, _) in table.items() if parent == member]
    return members


def is_frozen(pid):
    return subprocess.check_output(["ps", "-o", "stat=", "-p", str(pid)], text=True).strip().startswith("T")


def plain_environment():
    return {name: value for name, value in os.environ.items() if not name.startswith("DJANGO_")}


class Server(NamedTuple):
    supervisor: subprocess.Popen
    url: str
    log: Path


class Processes:
    def __init__(self, folder: Path, forks_workers=False):
        """With `forks_workers` they start faster, but share memory with each other, which would skew a benchmark."""
        self.forks_workers = forks_workers
        self.folder, self.started, self.command = folder, {}, LINELOOP
        socket = quote(str(join(settings.LINELOOP_HOME)), safe="")
        self.environment = plain_environment() | {
            "DATABASE_URL": f"postgresql://lineloop@{socket}/postgres",
            "LINELOOP_RECOVERY_SECONDS": "3",
        }

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process, log in self.started.items():
            self.kill(process)
            # Shown only when the test fails.
            print(f"--- {process.args}\n{log.read_text()[-4000:]}")

    def call(self, *arguments, **environment):
        command = [*self.command, *map(str, arguments)]
        options = {"env": self.environment | environment, "cwd": self.folder, "timeout": 120}
        return subprocess.run(command, capture_output=True, text=True, **options)

    def start(self, *arguments, **environment):
        log, arguments = self.folder / f"process-{len(self.started)}.log", [*map(str, arguments)]
        environment = self.environment | environment
        # A fork would skip the exit handler that stops a private PostgreSQL.
        if self.forks_workers and self.command is LINELOOP and arguments == ["worker"] and environment["DATABASE_URL"]:
            process = ForkedProcess(arguments, environment, self.folder, log)
        else:
            with log.open("wb") as file:
                options = {"env": environment, "cwd": self.folder, "start_new_session": True}
                process = subprocess.Popen([*self.command, *arguments], stdout=file, stderr=file, **options)
        self.started[process] = log
        return process

    def output(self, process):
        return self.started[process].read_text()

    def start_server(self, *arguments, **environment):
        """Start `lineloop serve` on a free port, and return once it listens."""
        process = self.start("serve", "--port", 0, "--web", 1, *arguments, **environment)
        url = re.search(r"http://[\d.]+:\d+", printed := eventually(lambda: self.output(process)))
        assert url, printed
        return Server(process, url[0], self.started[process])

    def serve(self, *arguments, **environment):
        """Start a server. Once it answers, return its supervisor and a client with an admin's key."""
        server = self.start_server(*arguments, **environment)
        api = Api.in_role("admin", server.url)
        api.get("/healthz")
        return server.supervisor, api

    def kill(self, process):
        if process.poll() is None:
            for pid in family(process.pid):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        process.wait()
