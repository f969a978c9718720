"""What large Repeats cost: `python -m benchmarks.repeat`. Each case is a whole run, in a process of its own."""

import resource
import sys
import time

from benchmarks.harness import machine
from benchmarks.reading import COLUMNS, document, in_new_process
from common.sql import query
from loops.definitions import text
from loops.definitions.starters import starter
from loops.engine.heartbeat import heartbeat
from loops.engine.memory import tune_garbage_collector
from loops.runs.starting import run_inline
from stores.models import Store
from tests.support.pipelines import compute, define, loop, node, require, submit, write

ROWS = 50_000


def timed(definition, content):
    """Run a document inline. Return the run, its seconds, and the peak megabytes of this process."""
    tune_garbage_collector()
    started = time.perf_counter()
    run = run_inline(submit(definition, content, inline=True))
    seconds = time.perf_counter() - started
    heartbeat.stop()
    assert run.status == "completed", run.error
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return run, seconds, peak


def page_through(count):
    """Measure a Repeat that adds up a Store of `count` entries, page by page."""
    store = Store.objects.create(slug="main", entry_count=count, last_position=count)
    query(
        """
        INSERT INTO stores_entry (store_id, position, key, value, created_at)
        SELECT %s, n, 'ART-' || n, json_build_object('sku', 'ART-' || n, 'price', 19.90), now()
        FROM generate_series(1, %s) n
        """,
        [store.pk, count],
    )
    query("VACUUM ANALYZE stores_entry")
    pages = node("pages", "repeat", store="main", maxIterations=50_000, collect="{{ subtotal.payload }}")
    subtotal = compute("subtotal", "{{ pages.payload.item | sum(attribute='value.price') }}", "pages")
    adds_up = require(f"{{{{ pages.payload.passes | sum(attribute='result') == {count} * 19.90 }}}}", inside=None)
    return timed(define(pages, subtotal, adds_up), b"{}")[1:]


def batched_import():
    """Define a pipeline that checks and stores the rows of a table in batches of 500."""
    batches = node("batches", "repeat", source="{{ extract.payload.lineItems }}", batchSize=500)
    checks = ["{{ loop.payload.item.sku != '' }}", "{{ loop.payload.item.price > 0 }}"]
    check = node("check", "validation", inside="loop", rules=[{"check": each} for each in checks])
    rows = [loop("{{ batches.payload.item }}", inside="batches"), check, write("{{ loop.payload.item.sku }}")]
    return define(node("extract", "extract", columns=COLUMNS), batches, *rows)


def import_prices(definition, content):
    run, seconds, peak = timed(definition, content)
    assert run.committed == ROWS
    return seconds, peak


def main():
    def measure(label, *work):
        seconds, peak = in_new_process(*work)
        print(f"{label:58}{seconds:7.2f} s{peak:6.0f} MB", flush=True)
        return seconds, peak

    print(machine())
    small, large = (measure(f"Paging through {count:,} entries", page_through, count) for count in (10**5, 10**6))
    slower, larger = large[0] / small[0], large[1] / small[1]
    print(f"Ten times the entries take {slower:.1f} times the time (target 12), {larger:.2f} times the memory (1.2)")
    content = in_new_process(document, "CSV", ROWS)
    imports = {
        "each batch by itself": batched_import(),
        "all batches together": batched_import() | {"commit": "run"},
        "the starter price-list": text.load(starter("price-list").text.encode()),
    }
    times = [measure(f"{ROWS:,} CSV rows, {how}", import_prices, each, content)[0] for how, each in imports.items()]
    return slower > 12 or larger > 1.2 or max(times) > 10


if __name__ == "__main__":
    sys.exit(main())
