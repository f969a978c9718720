"""What an upload costs, against hand-written code: `python -m benchmarks.uploads [PART...]`.

The parts are latency, filled, workers, memory and bytes. The cases of a part take turns, one request each, so that
the machine's load affects them all alike.
"""

import statistics
import subprocess
import sys
import time

from benchmarks import workload
from benchmarks.harness import machine
from benchmarks.service import floor, service
from tests.support.processes import eventually

ROUNDS, WARM_UP = 200, 20
ENTRIES, RUNS, KEYS = 5_000_000, 100_000, 100_000
CASES = {"500 lines": ("plain", 500), "20 lines": ("plain", 20), "500 lines, a read each": ("reading", 500)}
missed = []


def report(label, figure, most=None, least=None):
    is_met = (most is None or figure <= most) and (least is None or figure >= least)
    missed.extend([] if is_met else [label])
    print(f"  {label:58}{figure:8.2f}   target {most or least}{'' if is_met else '  MISSED'}", flush=True)


def medians(cases):
    """Print and return the median milliseconds of each case, which is an uploader and a number of lines."""
    documents = {lines: workload.invoice(lines) for _, lines in cases.values()}
    times = {name: [] for name in cases}
    for _ in range(WARM_UP + ROUNDS):
        for name, (uploader, lines) in cases.items():
            times[name].append(uploader.time_upload(documents[lines], lines))
    found = {name: statistics.median(each[WARM_UP:]) for name, each in times.items()}
    for name, milliseconds in found.items():
        print(f"  {name:58}{milliseconds:8.2f} ms")
    return found


def latency():
    with service("latency") as product, floor(product) as bare:
        cases = {name: (product.uploader(slug), lines) for name, (slug, lines) in CASES.items()}
        took = medians({"Floor, 500 lines": (bare, 500), "Floor, 20 lines": (bare, 20), **cases})
    report("500 lines, to the floor", took["500 lines"] / took["Floor, 500 lines"], 2.5)
    report("20 lines, to the floor", took["20 lines"] / took["Floor, 20 lines"], 2.5)
    report("With reads, to without", took["500 lines, a read each"] / took["500 lines"], 1.6)


def fill(product):
    """Fill the database with copies of one real run, and with entries, some of them under the workload's keys."""
    product.uploader("plain").time_upload(workload.invoice(20), 20)
    product.database.execute(f"CREATE TEMP TABLE copies AS SELECT gen_random_uuid() FROM generate_series(2, {RUNS})")
    new = "gen_random_uuid"
    for table, changed in {
        "ingest_document": {"id": new},
        "loops_run": {"id": new, "document": new},
        "loops_step": {"id": "nextval('loops_step_id_seq')", "run_id": new},
        "stores_batch": {"id": "nextval('stores_batch_id_seq')", "run": new},
    }.items():
        columns = [column.name for column in product.database.execute(f"SELECT * FROM {table} LIMIT 0").description]
        values = ", ".join(changed.get(column, f'"{column}"') for column in columns)
        product.database.execute(f"INSERT INTO {table} SELECT {values} FROM {table}, copies")
    product.database.execute(f"""
        INSERT INTO stores_entry (store_id, position, key, value, created_at, run, item_index)
        SELECT store_id, n, 'ART-' || lpad((n % {KEYS})::text, 6, '0'), value, created_at, run, 0
        FROM stores_entry, generate_series(21, {ENTRIES}) n WHERE position = 1;
        UPDATE stores_store SET entry_count = {ENTRIES}, last_position = {ENTRIES}
    """)
    product.database.execute("VACUUM ANALYZE")
    product.database.execute("CHECKPOINT")


def filled():
    with service("empty") as empty, service("filled") as full:
        fill(full)
        sides = {"empty": empty, "filled": full}
        took = medians(
            {
                f"{name}, {side}": (product.uploader(slug), lines)
                for name, (slug, lines) in CASES.items()
                for side, product in sides.items()
            }
        )
    for name in CASES:
        report(f"{name}: filled, to empty", took[f"{name}, filled"] / took[f"{name}, empty"], 1.3)


def queue_up(product, count):
    uploader, document = product.uploader("plain", waits=False), workload.invoice(500)
    for _ in range(count):
        uploader.time_upload(document, 0)


def await_queue(product):
    while product.value("SELECT count(*) FROM loops_run WHERE status IN ('queued', 'running')"):
        time.sleep(0.5)
    assert product.value("SELECT bool_and(committed = 500) FROM loops_run")


def drain_rate(product, count):
    """Return the documents per second of `count` workers. Only the end of a backlog counts, to leave out start-up."""
    queue_up(product, 360)
    started = [product.processes.start("worker") for _ in range(count)]
    await_queue(product)
    for worker in started:
        worker.terminate()
        worker.wait()
    ends = "SELECT finished_at FROM loops_run ORDER BY finished_at DESC LIMIT 301"
    return 300 / product.value(f"SELECT max(finished_at) - min(finished_at) FROM ({ends}) last").total_seconds()


def workers():
    with service("workers") as product:
        rates = [(drain_rate(product, 1), drain_rate(product, 2)) for _ in range(3)]
    one, two = map(statistics.median, zip(*rates, strict=True))
    print(f"  Documents a second: {one:.1f} with one worker, {two:.1f} with two")
    report("Two workers, to one", two / one, least=1.5)


def memory():
    with service("memory") as product:
        worker, sizes = product.processes.start("worker"), []
        eventually(lambda: product.value("SELECT count(*) FROM procrastinate_workers"))
        for _ in range(5):
            queue_up(product, 1_000)
            await_queue(product)
            sizes.append(int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(worker.pid)])) / 1024)
    print(f"  A worker's resident MB after each 1,000 documents: {', '.join(f'{size:.0f}' for size in sizes)}")
    report("MB after 5,000", sizes[-1], 200)
    report("To those after 1,000", sizes[-1] / sizes[0], 1.1)


def bytes_():
    parts = {"the document": ["ingest_document"], "its history": ["loops_run", "loops_step", "stores_batch"]}
    for lines, count in ((500, 300), (20, 2_000)):
        with service("sizes") as product:
            uploader, document = product.uploader("plain"), workload.invoice(lines)
            for _ in range(count):
                uploader.time_upload(document, lines)
            sizes = {
                name: sum(product.value(f"SELECT pg_total_relation_size('{table}')") for table in tables) / count
                for name, tables in (parts | {"its entries": ["stores_entry"]}).items()
            }
        stored = ", ".join(f"{size / 1000:.1f} for {name}" for name, size in sizes.items())
        print(f"  {lines} lines, {len(document) / 1000:.1f} kB. Stored kB, with indexes: {stored}")


PARTS = {part.__name__.removesuffix("_"): part for part in (latency, filled, workers, memory, bytes_)}

if __name__ == "__main__":
    print(machine())
    for name in sys.argv[1:] or PARTS:
        print(name)
        PARTS[name]()
    sys.exit(bool(missed))
