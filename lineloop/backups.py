"""Backup and restore, by pg_dump and pg_restore. A dump is one exact snapshot, taken while the service runs."""

import os
import subprocess
import tempfile
from pathlib import Path

from django.conf import settings
from django.core.management import CommandError
from django.db import connection
from psycopg.conninfo import make_conninfo
from psycopg.pq import Conninfo

from common.commands import check_database
from common.exceptions import Refusal
from lineloop.postgres.cluster import Cluster
from lineloop.postgres.programs import find_clients
from lineloop.queries import analyze_database
from loops.models import Run


def back_up(file: Path) -> None:
    """Dump the whole database into a new file, which only its owner can read."""
    if file.exists():
        raise Refusal("invalid_request", f"{file} already exists. Choose another name.")
    if Run._meta.db_table not in connection.introspection.table_names():
        raise Refusal("not_found", "This database has no Lineloop data. Is DATABASE_URL or LINELOOP_HOME right?")
    # An older pg_dump refuses the server, and a newer one writes a file that the server's version cannot restore.
    program = _installed("pg_dump").get(_server_major())
    if program is None:
        raise _not_installed("pg_dump")
    # Write under a temporary name, so that an interrupted backup is never mistaken for a complete one.
    try:
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=f".{file.name}.") as folder:
            partial = Path(folder, file.name)
            partial.touch(0o600)
            _run_client(program, "--format=custom", f"--file={partial}")
            partial.rename(file)
    except OSError as error:
        raise CommandError(f"Cannot write {file}: {error.strerror}.") from None


def restore(file: Path) -> None:
    """Load a backup into an empty database, in one transaction."""
    if not file.is_file():
        raise Refusal("not_found", f"There is no file {file}.")
    check_database()
    if connection.introspection.table_names():
        raise Refusal("wrong_state", "The database is not empty. Restore into a new one, or a new LINELOOP_HOME.")
    path = str(file.resolve())
    _run_client(_pg_restore_for(path), "--single-transaction", "--no-owner", "--no-privileges", path)
    # A dump has no statistics, and without them the first queries are planned badly.
    analyze_database()


def _pg_restore_for(file: str) -> Path:
    """Choose the pg_restore that is nearest to the server's version, of those that can read the file.

    A newer one may send settings that the server does not know. But only a newer one reads a newer server's backup.
    """
    server, installed = _server_major(), _installed("pg_restore")
    programs = [installed[major] for major in sorted(installed, key=lambda major: (abs(major - server), major))]
    if not programs:
        raise _not_installed("pg_restore")
    able = (each for each in programs if subprocess.run([each, "--list", file], capture_output=True).returncode == 0)
    return next(able, programs[0])


def _server_major() -> int:
    return connection.get_database_version()[0]


def _installed(program: str) -> dict[int, Path]:
    is_private = connection.settings_dict["ENGINE"] == "lineloop.postgres"
    return find_clients(program, [Cluster(settings.LINELOOP_HOME).programs] if is_private else [])


def _not_installed(program: str) -> CommandError:
    major = _server_major()
    return CommandError(
        f"The server is PostgreSQL {major}, and no {program} of that version is installed. Install it"
        f" (Debian: apt install postgresql-client-{major}), or set LINELOOP_POSTGRES_BIN to its folder."
    )


def _run_client(path: Path, *arguments: str) -> None:
    """Run one of PostgreSQL's client programs against the configured database."""
    # Pass on libpq's options only. The others are psycopg's own.
    known = {option.keyword.decode() for option in Conninfo.get_defaults()}
    given = {name: value for name, value in connection.get_connection_params().items() if name in known}
    # The password goes in the environment, because every user of the machine can see the arguments.
    password = {"PGPASSWORD": str(given.pop("password"))} if "password" in given else {}
    done = subprocess.run(
        [path, "--no-password", "--dbname", make_conninfo("", **given), *arguments],
        env=os.environ | password,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise CommandError(done.stderr.strip())
