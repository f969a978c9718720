import uuid
from contextlib import closing

import pytest
from django.core.signals import request_started
from django.db import DataError, connection, transaction
from django.db.transaction import TransactionManagementError

from common.sql import insertion, prepared, query, together
from loops.definitions.publishing import publish
from loops.models import Run
from stores.models import Store
from tests.support.pipelines import define
from tests.support.statements import captured_statements


def test_postgresql_prepares_a_repeated_statement(database):
    assert [prepared("SELECT %s::int AS repeated", [n]) for n in range(4)] == [[(n,)] for n in range(4)]
    assert ("SELECT $1::int AS repeated",) in query("SELECT statement FROM pg_prepared_statements")


def test_a_prepared_statement_raises_djangos_exceptions(database):
    with pytest.raises(DataError):
        prepared("SELECT 1 / %s", [0])


def test_a_prepared_statement_is_part_of_djangos_transaction(database):
    Store.objects.create(slug="main")
    with transaction.atomic():
        prepared("UPDATE stores_store SET slug = %s", ["other"])
        assert Store.objects.get().slug == "other"
        transaction.set_rollback(True)
        with pytest.raises(TransactionManagementError):
            prepared("SELECT %s::int", [1])
    assert Store.objects.get().slug == "main"


def test_a_prepared_statement_replaces_a_connection_that_was_lost_between_requests(database):
    query("SELECT 1")
    connection.connection.close()
    request_started.send(None)
    assert prepared("SELECT %s::int", [1]) == [(1,)]


def test_a_connection_that_the_server_has_closed_is_replaced_and_a_sound_one_is_not_asked(database):
    [(backend,)] = query("SELECT pg_backend_pid()")
    with captured_statements() as statements:
        request_started.send(None)
        assert query("SELECT pg_backend_pid()") == [(backend,)]
    assert len(statements) == 1
    with closing(connection.copy()) as other, other.cursor() as cursor:
        cursor.execute("SELECT pg_terminate_backend(%s, 60000)", [backend])
    request_started.send(None)
    assert query("SELECT pg_backend_pid()") != [(backend,)]


def test_prepared_statements_are_counted_like_any_other(database):
    query("SELECT 1")
    with captured_statements() as statements:
        prepared("SELECT %s::int", [1])
        query("SELECT 2")
        Store.objects.count()
    assert len(statements) == 3


def test_an_inserted_instance_works_as_a_saved_row(database):
    version = publish(define()).version
    ids = {"pipeline_id": version.pipeline_id, "version_id": version.pk, "document": uuid.uuid4()}
    run = Run(**ids)
    assert together(insertion([run])) == [(run.id,)]
    child = Run.objects.create(parent=run, **ids)
    assert list(run.children.all()) == [child]
    run.committed = 2
    run.save(force_update=True)
    run.committed = 0
    run.refresh_from_db()
    assert run.committed == 2
