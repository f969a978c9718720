"""Django loads a backend from the module of this name."""

from typing import Any

from django.conf import settings
from django.db.backends.postgresql import base

from ingest.postgres.cluster import PORT
from ingest.postgres.sharing import join


class DatabaseWrapper(base.DatabaseWrapper):
    """Starts the cluster at the first connection, so a command that needs no database starts none."""

    def get_connection_params(self) -> dict[str, Any]:
        return super().get_connection_params() | {"host": str(join(settings.LINELOOP_HOME)), "port": PORT}
