"""django-environ's reader of environment variables, adjusted to the rules of docs/operations.md."""

import re
from typing import Any

import environ


class Environment(environ.Env):  # type: ignore[misc]
    """An `Env` that takes an empty variable as unset, and a value that starts with `$` literally.

    The stock class reads `$NAME` as a reference to another variable. That would break a signing key that starts with
    `$`, and silently turn an unexpanded `DATABASE_URL=$DB` into the private database.
    """

    def get_value(self, var: str, cast: Any = None, default: Any = None, parse_default: bool = False) -> Any:
        value = self.ENVIRON.get(var)
        if not value:
            return self.parse_value(default, cast) if parse_default else default
        if cast is list or isinstance(cast, list):
            # django-environ splits at commas only, and would keep the space of "a, b".
            value = re.sub(r"\s+", ",", value)
        return self.parse_value(value, cast)


env = Environment()
