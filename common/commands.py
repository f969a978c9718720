from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandError, call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from common.exceptions import Refusal
from common.sql import query

BAD_CALL = 2
_MIGRATION_LOCK = 0x4C4C4D49


def check_database() -> None:
    """In another encoding, the first document with a foreign letter would fail, or be stored wrongly."""
    [(encoding, may_create)] = query(
        "SELECT current_setting('server_encoding'), has_schema_privilege(current_schema(), 'CREATE')"
    )
    if encoding != "UTF8" or not may_create:
        cause = f"has the encoding {encoding}" if may_create else "lets this role create no tables"
        raise ImproperlyConfigured(
            f"The database {cause}. Make one with `createdb --owner ROLE --encoding UTF8 --template template0 NAME`."
        )


def migrate_if_needed() -> None:
    check_database()
    executor = MigrationExecutor(connection)
    is_current = not executor.migration_plan(executor.loader.graph.leaf_nodes())
    # Taken even then: another process may have applied the last migration, and still be creating the roles.
    query("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
    try:
        if not is_current:
            call_command("migrate", verbosity=0)
    finally:
        query("SELECT pg_advisory_unlock(%s)", [_MIGRATION_LOCK])


class DatabaseCommand(BaseCommand):
    """Sets the database up first, and reports a refusal without a traceback."""

    migrates = True
    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color"
    }  # fmt: skip

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            if self.migrates:
                migrate_if_needed()
            return super().execute(*args, **options)
        except Refusal as refusal:
            raise CommandError(str(refusal), returncode=BAD_CALL) from None
