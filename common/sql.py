"""Plain SQL, for the statements that are too hot or too particular for the ORM.

The ORM takes longer to build one of an upload's statements than PostgreSQL takes to run it.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import AutoField, Field, Model

Row = TypeVar("Row", bound=Model)


class Statement(NamedTuple):
    text: str
    parameters: Sequence[Any]


def query(statement: str, parameters: Sequence[Any] | Mapping[str, Any] | None = None) -> list[tuple[Any, ...]]:
    """Of several statements, which then share a transaction, it returns the rows of the last."""
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(statement, parameters)
        while cursor.nextset():
            pass
        # Not `description`, which builds an object for each column.
        return [] if cursor.rownumber is None else cursor.fetchall()


def prepared(statement: str, parameters: Sequence[Any] | Mapping[str, Any]) -> list[tuple[Any, ...]]:
    """Like `query`, for a statement that every run makes and whose plan does not depend on its parameters."""
    connection = connections[DEFAULT_DB_ALIAS]
    with connection.cursor() as cursor:
        # Django's own cursor writes the parameters into the text, so PostgreSQL parses and plans it each time.
        cursor.cursor = psycopg.Cursor(connection.connection)
        cursor.execute(statement, parameters)
        return [] if cursor.rownumber is None else cursor.fetchall()


def together(*statements: Statement) -> list[tuple[Any, ...]]:
    """Runs changes as one statement, which is atomic by itself. Returns the rows of the last."""
    *others, last = statements
    earlier = ", ".join(f"part{number} AS ({each.text})" for number, each in enumerate(others))
    parameters = [parameter for each in statements for parameter in each.parameters]
    return prepared(f"WITH {earlier} {last.text}" if others else last.text, parameters)


def insertion(rows: Sequence[Model]) -> Statement:
    """For new rows of one model. It returns their primary keys."""
    head, fields, placeholders = _insertion_of(type(rows[0]))
    connection, parameters = connections[DEFAULT_DB_ALIAS], []
    for row in rows:
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
        parameters += [field.get_db_prep_save(getattr(row, field.attname), connection) for field in fields]
    return Statement(f"{head} VALUES {', '.join([placeholders] * len(rows))} RETURNING id", parameters)


@cache
def _insertion_of(model: type[Model]) -> tuple[str, list[Field], str]:
    fields = [field for field in model._meta.concrete_fields if not isinstance(field, AutoField)]
    names, placeholders = ", ".join(f'"{field.column}"' for field in fields), ", ".join(["%s"] * len(fields))
    return f"INSERT INTO {model._meta.db_table} ({names})", fields, f"({placeholders})"


@cache
def columns(model: type[Model]) -> str:
    """What `instance` needs selected. Only for a model whose fields need no conversion."""
    assert not any(hasattr(field, "from_db_value") for field in model._meta.concrete_fields)
    return ", ".join(f'{model._meta.db_table}."{field.column}"' for field in model._meta.concrete_fields)


def instance(model: type[Row], values: Sequence[Any]) -> Row:
    """From the first of these values."""
    return model.from_db(DEFAULT_DB_ALIAS, (), values[: len(model._meta.concrete_fields)])
