"""Starts `lineloop` processes quickly, as forks of a server that has imported the libraries but none of Lineloop."""

import multiprocessing
import os
import signal
import subprocess

# Importing these is most of a start. None of them may read Django's settings, which differ from process to process.
_LIBRARIES = """
    babel.numbers chardet django.contrib.admin django.core.management django.db.backends.postgresql.base
    django.db.migrations.executor django.test email_validator httpcore httpx jinja2 msgspec procrastinate
    prometheus_client psycopg_pool pydantic.main pydantic.fields ruamel.yaml xlsxwriter yaml
"""
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(_LIBRARIES.split())


class ForkedProcess:
    """A process in a session of its own, with the methods of `subprocess.Popen` that the tests use."""

    def __init__(self, arguments, environment, folder, log):
        log.touch()
        self._process = _forks.Process(target=_run, args=(arguments, environment, folder, log))
        self._process.start()
        self.args, self.pid = arguments, self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(arguments, environment, folder, log):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    with log.open("wb") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)

    from django.conf import settings

    from lineloop.cli import main

    assert not settings.configured, "a preloaded library has read the settings"
    main(arguments)
