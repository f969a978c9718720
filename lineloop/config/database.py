"""Builds Django's database settings from DATABASE_URL."""

import re
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

_DJANGO_KEYS = {"dbname": "NAME", "user": "USER", "password": "PASSWORD", "host": "HOST", "port": "PORT"}
# With these, a server that vanishes without closing its connections is noticed in half a minute instead of hours.
_KEEPALIVE = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 4, "tcp_user_timeout": 30_000}


def database_settings(url: str) -> dict[str, Any]:
    """Return the settings for this URL, or for the private PostgreSQL if it is empty.

    libpq parses the URL, so whatever `psql` accepts works. `env.db_url` would not do: it leaves a socket's folder
    percent-encoded, turns a + in the database's name into a space, and quotes part of the password in its errors.
    """
    try:
        given = conninfo_to_dict(url) if url else {"dbname": "postgres", "user": "lineloop"}
    except ProgrammingError:
        # Its message would quote the password.
        given = {}
    # libpq takes what follows an unescaped @ in the password for the host, and later errors would quote it.
    if not given.keys() & {"dbname", "service"} or re.match(r"[^/@]+@", str(given.get("host"))):
        raise ImproperlyConfigured(
            "DATABASE_URL must look like postgresql://user:password@host:5432/name, with %40 for an @ in the password."
        )
    return {
        "ENGINE": "common.database" if url else "lineloop.postgres",
        **{setting: given.pop(key, "") for key, setting in _DJANGO_KEYS.items()},
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
        "OPTIONS": {
            "application_name": "lineloop",
            "connect_timeout": 5,
            "prepare_threshold": 2,
            **_KEEPALIVE,
            **given,
        },
    }
