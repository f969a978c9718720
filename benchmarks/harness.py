"""Sets Django up for the benchmarks, and describes the machine that they run on."""

import os
import platform

import django


def set_up() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()

    from common.commands import migrate_if_needed

    migrate_if_needed()


def machine() -> str:
    from common.sql import query

    [(postgres,)] = query("SHOW server_version")
    return f"{os.cpu_count()} cores ({platform.machine()}), Python {platform.python_version()}, PostgreSQL {postgres}"
