"""Creates, starts and stops the cluster of one home. It opens no port, and only its owner can reach its socket."""

import os
import pwd
import shlex
import shutil
import subprocess
import tempfile
import time
from functools import cached_property
from pathlib import Path
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from psycopg.conninfo import make_conninfo
from psycopg.pq import PGconn, Ping

from lineloop.postgres.programs import find_programs

# No TCP port is opened. The number is only part of the socket's file name.
PORT = 5432
_SUPERUSER = "lineloop"
# A socket's whole path is limited to about 100 bytes.
_MAX_SOCKET_FOLDER_BYTES = 85
_TIMEOUT_SECONDS = 300


class Cluster:
    """The folders and the server of the private PostgreSQL under one LINELOOP_HOME."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.folder = home / "postgres"
        # The server writes only here, and its account owns nothing else.
        self.server = self.folder / "server"
        self.data = self.server / "data"

    def prepare(self) -> None:
        """Create the folders. Under root, let the server's account traverse them."""
        for folder in (self.home, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if os.geteuid() == 0:
                folder.chmod(folder.stat().st_mode | 0o011)

    @cached_property
    def account(self) -> dict[str, Any]:
        """The `subprocess` arguments that select the server's account. PostgreSQL refuses to run as root."""
        if os.geteuid() != 0:
            return {}
        if self.server.exists() and (owner := self.server.stat()).st_uid:
            return {"user": owner.st_uid, "group": owner.st_gid, "extra_groups": []}
        try:
            user = pwd.getpwnam("postgres")
        except KeyError:
            user = pwd.getpwnam("nobody")
        return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}

    @cached_property
    def programs(self) -> Path:
        """The folder of PostgreSQL's programs, in the major version that created the data."""
        marker = self.data / "PG_VERSION"
        return find_programs(
            int(marker.read_text()) if marker.exists() else None, self.account, self.folder / "programs"
        )

    def socket_folder(self) -> Path:
        """Return the socket's folder, which is under /tmp if the home's path is too long or has special characters.

        It stays the same after a restart, so that running processes find the server again.
        """
        inside = self.server / "socket"
        if len(os.fsencode(inside)) <= _MAX_SOCKET_FOLDER_BYTES and not set(str(inside)) & set(',"'):
            return self._make_server_folder(inside)
        link = self.server / "socket-elsewhere"
        if not (link.exists() and link.stat().st_uid == self.server.stat().st_uid):
            link.unlink(missing_ok=True)
            link.symlink_to(self._make_server_folder(Path(tempfile.mkdtemp(prefix="lineloop-", dir="/tmp"))))
        return link.readlink()

    def _make_server_folder(self, folder: Path) -> Path:
        """Create a folder that only the server's account can use."""
        folder.mkdir(mode=0o700, exist_ok=True)
        if self.account:
            os.chown(folder, self.account["user"], self.account["group"])
        return folder

    def start(self) -> Path:
        """Start the server unless it is running, and return the socket's folder."""
        self._make_server_folder(self.server)
        socket = self.socket_folder()
        address = make_conninfo(host=str(socket), port=PORT, user=_SUPERUSER, dbname="postgres").encode()
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        # The server rejects connections while it recovers from a crash, and while it shuts down.
        while (state := PGconn.ping(address)) == Ping.REJECT and time.monotonic() < deadline:
            time.sleep(0.1)
        if state == Ping.NO_RESPONSE:
            self._check_account_has_access()
            if not self.data.exists():
                self._create()
            options = ["-p", str(PORT), "-k", f'"{socket}"', "-c", "listen_addresses=", "-c", "max_connections=300"]
            self._run_program("pg_ctl", "start", "--wait", "--log", "log", "--options", shlex.join(options))
        return socket

    def stop(self, mode: str = "fast") -> None:
        if (self.data / "postmaster.pid").exists():
            self._run_program("pg_ctl", "stop", "--wait", "--mode", mode)

    def _check_account_has_access(self) -> None:
        if self.account and subprocess.run(["test", "-x", self.server], cwd="/", **self.account).returncode:
            raise ImproperlyConfigured(
                f"As root, Lineloop runs PostgreSQL under an unprivileged account, which cannot reach {self.home}."
                " Set LINELOOP_HOME to a folder that others may enter, such as /var/lib/lineloop, or set"
                " DATABASE_URL."
            )

    def _create(self) -> None:
        """Run initdb. It works under a temporary name, so that an interruption leaves no incomplete cluster."""
        partial = self.data.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        options = ["--auth-local=trust", "--auth-host=reject", "--encoding=UTF8", "--locale=C"]
        self._run_program("initdb", "--pgdata", str(partial), "--username", _SUPERUSER, *options)
        partial.rename(self.data)

    def _run_program(self, program: str, *arguments: str) -> None:
        environment = {name: value for name, value in os.environ.items() if name in ("PATH", "LD_LIBRARY_PATH")}
        done = subprocess.run(
            [self.programs / program, *arguments],
            cwd=self.server,
            env=environment | {"PGDATA": str(self.data), "PGCTLTIMEOUT": str(_TIMEOUT_SECONDS), "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            start_new_session=True,
            **self.account,
        )
        if done.returncode:
            raise ImproperlyConfigured(f"{program} failed: {done.stderr.strip()} The log is {self.server / 'log'}.")
