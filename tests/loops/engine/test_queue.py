import asyncio
from concurrent.futures import ThreadPoolExecutor

import procrastinate
import pytest
from django.db import connections
from procrastinate.contrib.django.utils import connector_params
from psycopg.pq import TransactionStatus

from common.sql import query
from loops.engine import queue


def test_a_worker_holds_no_lock_of_the_queue_between_statements(database):
    async def status_after_locking(app):
        async with app.open_async(), app.connector.pool.connection() as connection:
            await connection.execute("SELECT FROM procrastinate_jobs FOR UPDATE")
            return connection.info.transaction_status

    # In a thread, because the browser tests leave an event loop running in this one.
    with ThreadPoolExecutor(1) as thread:
        status = thread.submit(asyncio.run, status_after_locking(queue._working_app("runs", connector_params())))
    assert status.result() == TransactionStatus.IDLE


def test_every_connection_reads_committed_whatever_the_default(database, monkeypatch):
    async def of_the_queue(app):
        async with app.open_async():
            return await app.connector.execute_query_one_async("SHOW transaction_isolation")

    def of_django():
        try:
            return query("SHOW transaction_isolation")
        finally:
            connections.close_all()

    monkeypatch.setenv("PGOPTIONS", "-c default_transaction_isolation=serializable")
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(of_django).result() == [("read committed",)]
        shown = thread.submit(asyncio.run, of_the_queue(queue._working_app("runs", connector_params())))
    assert shown.result() == {"transaction_isolation": "read committed"}


@pytest.mark.parametrize(("silent_seconds", "kept"), [(90, 1), (900, 0)])
def test_a_worker_that_starts_prunes_no_other_between_two_heartbeats(database, monkeypatch, silent_seconds, kept):
    stop, run_worker = asyncio.Event(), procrastinate.App.run_worker_async

    async def run_once(app, **options):
        stop.set()
        await run_worker(app, **options, wait=False)

    monkeypatch.setattr(procrastinate.App, "run_worker_async", run_once)
    query("INSERT INTO procrastinate_workers (last_heartbeat) VALUES (now() - %s * interval '1s')", [silent_seconds])
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, queue._keep_working("runs", 100, connector_params(), stop)).result()
    assert query("SELECT count(*) FROM procrastinate_workers") == [(kept,)]


def test_an_idle_poll_does_not_read_the_jobs_that_are_due_later(database):
    add = """
        INSERT INTO procrastinate_jobs (queue_name, task_name, scheduled_at)
        SELECT 'deliveries', 'deliver', now() + %s::interval FROM generate_series(1, %s)
    """
    # As under retries, the statistics still count jobs that were due and are done.
    query(add, ["1 hour", 5_000])
    query(add, ["-1 hour", 500])
    query("ANALYZE procrastinate_jobs; DELETE FROM procrastinate_jobs WHERE scheduled_at < now()")
    app, pages = queue._working_app("deliveries", connector_params()), []
    execute = app.connector.execute_query_one_async

    async def count_pages(query, **arguments):
        answer = await execute(query, **arguments)
        explained = await execute(f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {query}", **arguments)
        pages.append(explained["QUERY PLAN"][0]["Plan"]["Shared Hit Blocks"])
        return answer

    async def poll():
        async with app.open_async():
            return await app.job_manager.fetch_job(["deliveries"], None)

    app.connector.execute_query_one_async = count_pages
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(asyncio.run, poll()).result() is None
    assert sum(pages) < 20
