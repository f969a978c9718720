"""Plain SQL, for the statements that are too hot or too particular for the ORM."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db import connection


def query(statement: str, parameters: Sequence[Any] | Mapping[str, Any] | None = None) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else []
