"""`lineloop serve`: run the web server and workers."""

import ipaddress
import os
import socket
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import CommandError, CommandParser
from django.db import connection

from common.commands import DatabaseCommand
from lineloop.serving.demo import set_up_demo
from lineloop.serving.supervisor import Child, supervise
from loops.engine.heartbeat import heartbeat


def _integer_between(least: int, most: int) -> Callable[[str], int]:
    """Build an argparse type for an integer in this range."""

    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise ArgumentTypeError(f"must be from {least} to {most}")
        return int(text)

    return number


class Command(DatabaseCommand):
    help = "Migrates, then runs the API, the admin and workers, and restarts any process that dies or freezes."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=_integer_between(0, 65_535), default=8000)
        parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 opens it to other machines")
        parser.add_argument("--web", type=_integer_between(1, 256), default=2, metavar="N", help="web processes (2)")
        parser.add_argument(
            "--workers", type=_integer_between(0, 256), default=1, metavar="N", help="worker processes (1)"
        )
        parser.add_argument("--demo", action="store_true", help="add sample runs, and print a login and a key")

    def handle(self, *args: Any, host: str, port: int, web: int, workers: int, demo: bool, **options: Any) -> None:
        with _listen(host, port) as listener:
            direct, url = _export_address(host, listener), settings.LINELOOP_URL
            listens = "" if direct == url else f", and listens at {direct}"
            self.stdout.write(f"Lineloop is at {url}/admin/{listens}. Ctrl-C stops it.\n\n")
            if demo:
                for line in set_up_demo(url):
                    self.stdout.write(line)
            elif not User.objects.filter(is_staff=True).exists():
                self.stdout.write("Nobody can log in yet: run `lineloop createsuperuser`.")
            self.stdout.flush()
            heartbeat.stop()
            connection.close()
            servers = [Child("web server", ["web", str(listener.fileno())], [listener.fileno()]) for _ in range(web)]
            supervise([*servers, *(Child("worker", ["worker"]) for _ in range(workers))], on_stop=listener.close)


def _listen(host: str, port: int) -> socket.socket:
    """Open the listening socket. The supervisor owns it, so requests wait while the web server restarts."""
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        # `create_server` wraps the system's error in one that repeats the address.
        cause = (error.__context__ if isinstance(error.__context__, OSError) else error).strerror
        raise CommandError(f"Cannot listen on {host}, port {port}: {cause}. Try another --port or --host.") from None


def _export_address(host: str, listener: socket.socket) -> str:
    """Set LINELOOP_URL and LINELOOP_ALLOWED_HOSTS for the child processes, unless the operator has set them.

    Return the URL that reaches the socket directly, without any proxy.
    """
    address, port = listener.getsockname()[:2]
    on_all_interfaces = ipaddress.ip_address(address).is_unspecified
    name = "127.0.0.1" if on_all_interfaces else f"[{host}]" if ":" in host else host
    hosts, direct = "*" if on_all_interfaces else ",".join([*settings.ALLOWED_HOSTS, name]), f"http://{name}:{port}"
    for setting, default in {"LINELOOP_ALLOWED_HOSTS": hosts, "LINELOOP_URL": direct}.items():
        os.environ[setting] = os.environ.get(setting) or default
    settings.LINELOOP_URL = os.environ["LINELOOP_URL"].rstrip("/")
    return direct
