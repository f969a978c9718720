"""Django requires a backend's module to be named `base`."""

import select

from django.db.backends.postgresql import base

from common.queries import READ_COMMITTED


class DatabaseWrapper(base.DatabaseWrapper):
    def init_connection_state(self) -> None:
        """Also use READ COMMITTED and no JIT, whatever the defaults of the server, the database or the role."""
        super().init_connection_state()
        with self.wrap_database_errors:
            # PostgreSQL overestimates short queries on new tables, and would spend 50 ms on compiling each execution.
            self.connection.execute(f"{READ_COMMITTED}; SET jit = off")

    def is_usable(self) -> bool:
        """Check the connection, as before each request and job. Ask the server only if there is a sign of trouble.

        A server that closes a connection says so, and TCP keepalives report one that has vanished.
        """
        if self.errors_occurred or self.connection is None or self.connection.closed:
            return super().is_usable()
        news = select.poll()
        news.register(self.connection.fileno(), select.POLLIN)
        return not news.poll(0) or super().is_usable()
