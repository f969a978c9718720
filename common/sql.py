"""Helpers that run raw SQL, for statements that the ORM cannot express or that every upload needs.

The ORM takes longer to build one of an upload's statements than PostgreSQL takes to run it. The statements themselves
belong in the `queries.py` of their package.
"""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeVar

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import AutoField, Field, Model

Row = TypeVar("Row", bound=Model)


class Statement(NamedTuple):
    """SQL text with its positional parameters."""

    text: str
    parameters: Sequence[Any]


def query(statement: str, parameters: Sequence[Any] | Mapping[str, Any] | None = None) -> list[tuple[Any, ...]]:
    """Run SQL and return its rows.

    The text may hold several statements. They share a transaction, and the rows of the last one are returned.
    """
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(statement, parameters)
        while cursor.nextset():
            pass
        # `description` would also tell whether there are rows, but it builds an object for each column.
        return [] if cursor.rownumber is None else cursor.fetchall()


def prepared(statement: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
    """Run one statement as a prepared statement, and return its rows. Its placeholders are all `%s`, or all like `$1`.

    Use it for a statement that every run needs and whose plan does not depend on its parameters. Django's cursor
    writes the parameters into the text, so PostgreSQL would parse and plan it each time. This uses a psycopg cursor on
    Django's connection instead. It joins the current transaction and raises Django's exceptions, but Django's query
    log and `execute_wrapper` do not see it.
    """
    connection = connections[DEFAULT_DB_ALIAS]
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    connection.validate_no_broken_transaction()
    with connection.wrap_database_errors, psycopg.RawCursor(connection.connection) as cursor:
        cursor.execute(_with_numbered_placeholders(statement), parameters)
        return [] if cursor.rownumber is None else cursor.fetchall()


@lru_cache(maxsize=256)
def _with_numbered_placeholders(statement: str) -> str:
    """Turn each `%s` into `$1`, `$2` and so on. psycopg can do that, but caches it only up to 50 parameters."""
    return statement % tuple(f"${number + 1}" for number in range(statement.count("%s")))


def together(*statements: Statement) -> list[tuple[Any, ...]]:
    """Run several writes as one statement, and return the rows of the last. They are atomic without a transaction."""
    *others, last = statements
    earlier = ", ".join(f"part{number} AS ({each.text})" for number, each in enumerate(others))
    parameters = [parameter for each in statements for parameter in each.parameters]
    return prepared(f"WITH {earlier} {last.text}" if others else last.text, parameters)


def insertion(rows: Sequence[Model]) -> Statement:
    """Build an INSERT for new instances of one model. The statement returns their primary keys.

    Once it has run, an instance that has its primary key works with `refresh_from_db`, related managers and foreign
    keys. Django has not seen the INSERT, so to save the instance again, pass `force_update=True`.
    """
    head, fields, placeholders = _insert_template(type(rows[0]))
    connection = connections[DEFAULT_DB_ALIAS]
    parameters = [field.get_db_prep_save(getattr(row, field.attname), connection) for row in rows for field in fields]
    return Statement(f"{head} VALUES {', '.join([placeholders] * len(rows))} RETURNING id", parameters)


@cache
def _insert_template(model: type[Model]) -> tuple[str, list[Field], str]:
    """Return the start of a model's INSERT, the fields that it sets, and the placeholders for one row."""
    fields = [field for field in model._meta.concrete_fields if not isinstance(field, AutoField)]
    names, placeholders = ", ".join(f'"{field.column}"' for field in fields), ", ".join(["%s"] * len(fields))
    return f"INSERT INTO {model._meta.db_table} ({names})", fields, f"({placeholders})"


@cache
def columns(model: type[Model]) -> str:
    """Return the SELECT list that `instance` expects. The model's fields must need no conversion."""
    assert not any(hasattr(field, "from_db_value") for field in model._meta.concrete_fields)
    return ", ".join(f'{model._meta.db_table}."{field.column}"' for field in model._meta.concrete_fields)


def instance(model: type[Row], values: Sequence[Any]) -> Row:
    """Build a model instance from a row's leading columns."""
    return model.from_db(DEFAULT_DB_ALIAS, (), values[: len(model._meta.concrete_fields)])
