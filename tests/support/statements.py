"""Records the SQL that the database driver sends."""

import threading
from contextlib import contextmanager
from unittest.mock import patch

import psycopg


@contextmanager
def captured_statements():
    """Yield a list of this thread's statements. Unlike Django's query log, it includes `common.sql.prepared`."""
    statements, thread = [], threading.current_thread()

    def recording(method):
        def record(cursor, statement, *args, **kwargs):
            if threading.current_thread() is thread:
                statements.append(str(statement))
            return method(cursor, statement, *args, **kwargs)

        return record

    methods = {name: recording(getattr(psycopg.Cursor, name)) for name in ("execute", "executemany", "copy")}
    with patch.multiple(psycopg.Cursor, **methods):
        yield statements
