"""The database backend of the private PostgreSQL. Django requires a backend's module to be named `base`."""

import atexit
from functools import cache
from typing import Any

from django.conf import settings

from common.database import base
from lineloop.postgres.cluster import PORT
from lineloop.postgres.sharing import join


@cache
def _stop_heartbeat_before_server() -> None:
    """Have the lease heartbeat stop at exit before the server does.

    Exit handlers run in reverse order, so call this after the first `join`.
    """
    # Imported here to avoid a cycle: the heartbeat imports models, and models load this backend.
    from loops.engine.heartbeat import heartbeat

    atexit.register(heartbeat.stop)


class DatabaseWrapper(base.DatabaseWrapper):
    """Starts the cluster at the first connection, so a command that needs no database starts none."""

    def get_connection_params(self) -> dict[str, Any]:
        socket = join(settings.LINELOOP_HOME)
        _stop_heartbeat_before_server()
        return super().get_connection_params() | {"host": str(socket), "port": PORT}
