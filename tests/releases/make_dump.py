"""Fills a database with runs in every state, and writes its rows to `dump.sql`.

For a new release, run `pytest tests/releases/make_dump.py` in its checkout, keep the file as `format-N.sql`, and add
its last migrations to `RELEASES` in test_upgrades.py. A dump that is there is never made again.
"""

import subprocess
from pathlib import Path

from django.conf import settings

from tests.support.pipelines import compute, define, fill, loop, node, read, require, run, submit, write

TABLES = ["loops_*", "stores_*", "ingest_document", "procrastinate_jobs"]


def budget(slug, *between, **options):
    spent = read(slug, "spent", None, operation="sum")
    fits = require("{{ spent.payload.value + upload.payload <= 100 }}", "fits", None)
    return define(spent, fits, *between, write(slug, "{{ upload.payload }}", "book", None), slug=slug, **options)


def test_make_dump(processes):
    ask = node("review", "review", value="{{ upload.payload }}", editable=False)
    lines = loop(), require("{{ loop.payload.item > 0 }}"), write("lines")
    run(define(*lines, slug="completed"), [1, 2])
    run(define(*lines, slug="failed"), [3, -4])
    submit(define(*lines, slug="queued"), [5])
    for commit in ("step", "run"):
        for _ in range(2):
            run(budget(f"reviewed-{commit}", ask, commit=commit), 60)

    fill(("vendor", "active"), store="vendors")
    each = node("each", "repeat", times=3)
    vendor = (
        read("vendor", "vendor", "each", "vendors"),
        require("{{ vendor.payload.value == 'active' }}", "active", "each"),
    )
    passes = (
        write("passes", "{{ each.payload.index }}", inside="each"),
        node("pause", "delay", inside="each", seconds=1),
    )
    run(define(each, *vendor, *passes, slug="paused", stores=["main", "vendors"]))
    booked = write("blocked", 1, inside=None)
    run(define(each, *vendor, ask, booked, slug="blocked", stores=["main", "vendors"]))

    file = node("file", "download", value=[{"a": 1}], format="csv")
    run(define(file, ask, write("held", 1, inside=None), slug="held", commit="run"))
    known = read("sku", "known", None, "vendors"), require("{{ known.payload.found }}", "is_known", None)
    run(budget("retried", compute("idle", 1), *known, stores=["main", "vendors"]), 60)

    # What these have stored must pass for the same when they are evaluated again.
    spent = read("missed", "spent", operation="sum"), require("{{ spent.payload.value < 100 }}")
    header = write("Mu\N{COMBINING DIAERESIS}ller", 1, "header", None, ifExists="fail")
    run(define(header, loop(), *spent, write("missed"), ask, write("end", 1, "end", None), slug="stored-early"), [1, 2])

    options = ["--data-only", "--column-inserts", "--rows-per-insert=100", *(f"--table={name}" for name in TABLES)]
    command = ["pg_dump", *options, processes.environment["DATABASE_URL"]]
    dump = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    kept = [line for line in dump if line.startswith(("INSERT", "\t", "SELECT pg_catalog.setval"))]
    (Path(settings.BASE_DIR) / "dump.sql").write_text("\n".join(kept) + "\n")
