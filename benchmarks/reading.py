"""How long Extract takes on large tables: `python -m benchmarks.reading`.

Each case is a whole run, from the upload's bytes to the committed record, in a process of its own, whose peak memory is
reported. CPU time is that process's alone, without PostgreSQL's.
"""

import io
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from decimal import Decimal

from benchmarks.harness import machine, set_up

HEADER = ["SKU", "Description", "Quantity", "Price", "Valid from"]
COLUMNS = {
    "sku": {},
    "description": {},
    "quantity": {"type": "number"},
    "price": {"type": "number"},
    "validFrom": {"type": "date"},
}
CASES = [
    *(("CSV with columns", rows) for rows in (25_000, 50_000, 100_000, 200_000)),
    ("CSV without columns", 100_000),
    ("German CSV with columns", 100_000),
    ("JSON Lines with columns", 100_000),
    ("XLSX with columns", 100_000),
]


def table(count):
    """Yield the rows of a price list. No two prices are equal, so that none is read from a cache."""
    for index in range(count):
        day = date(2026, 1, 1) + timedelta(index % 1000)
        yield [f"{index:07}", f"Müsli no. {index}", index % 50, Decimal(100_000 + index * 7).scaleb(-2), day]


def document(case, count):
    from openpyxl import Workbook

    from common.values.codec import encode

    if case.startswith("XLSX"):
        book, saved = Workbook(write_only=True), io.BytesIO()
        sheet = book.create_sheet()
        for row in [HEADER, *table(count)]:
            sheet.append(row)
        book.save(saved)
        return saved.getvalue()
    if case.startswith("JSON"):
        return b"\n".join(encode(dict(zip(HEADER, row, strict=True))) for row in table(count))
    if case.startswith("German"):
        marks = str.maketrans(",.", ".,")
        rows = ([*row[:3], f"{row[3]:,} €".translate(marks), f"{row[4]:%d.%m.%Y}"] for row in table(count))
        return "".join(";".join(map(str, row)) + "\r\n" for row in [HEADER, *rows]).encode("cp1252")
    return "".join(",".join(map(str, row)) + "\n" for row in [HEADER, *table(count)]).encode()


def measure(case, count, content):
    """Run one case. Return its seconds, CPU seconds and peak megabytes, and a description of the machine."""
    set_up()
    from loops.engine.heartbeat import heartbeat
    from loops.runs.starting import run_inline
    from tests.support.pipelines import define, node, require, submit

    config = {} if "without" in case else {"columns": COLUMNS}
    counted = require(f"{{{{ extract.payload.lineItems | length == {count} }}}}", inside=None)
    definition = define(node("extract", "extract", config), counted)
    started, cpu = time.perf_counter(), time.process_time()
    run = run_inline(submit(definition, content, inline=True))
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    heartbeat.stop()
    assert run.status == "completed", run.error
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return seconds, cpu, peak, machine()


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    print(f"{'Case':26}{'Rows':>9}{'File MB':>9}{'Seconds':>9}{'CPU s':>8}{'Peak MB':>9}")
    for case, count in CASES:
        content = in_new_process(document, case, count)
        seconds, cpu, peak, where = in_new_process(measure, case, count, content)
        print(f"{case:26}{count:9,}{len(content) / 2**20:9.1f}{seconds:9.2f}{cpu:8.2f}{peak:9.0f}", flush=True)
    print(where)


if __name__ == "__main__":
    main()
