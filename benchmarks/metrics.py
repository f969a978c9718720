"""How long a scrape of /metrics takes with 1,000,000 runs on record: the median of five.

uv run python -m benchmarks.metrics
"""

import statistics
import timeit

from django.db import connection
from django.test.utils import setup_test_environment

from benchmarks import harness
from common.sql import query
from loops.engine.heartbeat import heartbeat
from loops.models import Run
from tests.support.api import Api
from tests.support.pipelines import define, run

RUNS = 1_000_000


def main():
    setup_test_environment()
    first, api = run(define()), Api.in_role("viewer")
    heartbeat.stop()
    columns = ", ".join(connection.ops.quote_name(each.column) for each in Run._meta.fields if not each.primary_key)
    copies = f"SELECT gen_random_uuid(), {columns} FROM loops_run, generate_series(2, %s) WHERE id = %s"
    query(f"INSERT INTO loops_run (id, {columns}) {copies}", [RUNS, first["id"]])
    query("VACUUM ANALYZE loops_run")
    assert b'status="completed"} 1e+06' in api.request("GET", "/metrics").content
    seconds = statistics.median(timeit.repeat(lambda: api.request("GET", "/metrics"), number=1, repeat=5))
    print(f"{seconds:.2f} s for {RUNS:,} runs, on {harness.machine()}")


if __name__ == "__main__":
    main()
