"""The folder in which an installation keeps its secret key and its private database."""

import fcntl
import os
import secrets
from collections.abc import Callable
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from platformdirs import user_data_path

from lineloop.config.environment import env


def find_home() -> Path:
    # Under root, PostgreSQL runs as an unprivileged account, which cannot enter root's home folder.
    default = Path("/var/lib/lineloop") if os.geteuid() == 0 else user_data_path("lineloop")
    return Path(env.str("LINELOOP_HOME", default)).expanduser().resolve()


def generated_secret(home: Path, name: str, make: Callable[[], str] = lambda: secrets.token_urlsafe(48)) -> str:
    """Return the secret in this file of the home. The first process that needs it creates it."""
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with os.fdopen(os.open(home / name, os.O_RDWR | os.O_CREAT, 0o600), "r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            secret = file.read().strip()
            if not secret:
                file.write(secret := make())
            return secret
    except OSError as error:
        raise ImproperlyConfigured(
            f"Cannot use {home}: {error.strerror}. Set LINELOOP_HOME to another folder."
        ) from None
