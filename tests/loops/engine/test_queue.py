import asyncio
from concurrent.futures import ThreadPoolExecutor

from procrastinate.contrib.django.utils import connector_params
from psycopg.pq import TransactionStatus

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
