"""The peak memory of `lineloop run` for the densest uploads of 25 MB: `python -m benchmarks.memory`."""

import itertools
import string
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import machine
from common.commands import migrate_if_needed
from common.values.codec import decode
from ingest.uploads import MAX_UPLOAD_BYTES
from loops.definitions.publishing import publish
from tests.support.pipelines import define, node
from tests.support.processes import LINELOOP, Processes

TARGET_MB = 1024
SCHEMA = {"properties": {"lineItems": {"items": {"type": "object"}}}}
# A child starts with its parent's peak, so a small process stands between this one and the one that is measured.
MEASURE = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss // 1024)"


def filled(parts, head=b'{"lineItems":[', separator=b",", tail=b"]}"):
    """Join as many of the parts as fit into an upload."""
    content = bytearray(head)
    for part in parts:
        if len(content) + len(part) + len(tail) > MAX_UPLOAD_BYTES:
            break
        content += part + separator
    return bytes(content.removesuffix(separator) + tail)


def csv(cells):
    rows = iter(lambda: b",".join(itertools.islice(cells, 60)), None)
    return filled(rows, b",".join(b"c%d" % number for number in range(60)) + b"\n", b"\n", b"\n")


def decimals():
    return (b"%d.%d" % (number % 9_973, number % 7) for number in itertools.count())


def words(length):
    letters = f"{string.ascii_letters}äöüéèàçñ"
    return itertools.cycle("".join(each).encode("cp1252") for each in itertools.product(letters, repeat=length))


CASES = {
    "numbers.json": lambda: filled(itertools.repeat(b"1")),
    "decimals.json": lambda: filled(decimals()),
    "nested-objects.json": lambda: filled(itertools.chain([b'{"":{"":{"":{"":{"":1}}}}}'] * 599_000, decimals())),
    "too-many-arrays.json": lambda: filled(itertools.repeat(b"[[[[]]]]")),
    "short-cells.csv": lambda: csv(words(2)),
    "different-cells.csv": lambda: csv(words(3)),
    "short-rows.csv": lambda: filled(itertools.repeat(b"1,2"), b"a,b\n", b"\n", b"\n"),
}

if __name__ == "__main__":
    print(machine())
    migrate_if_needed()
    publish(define(node("extract", "extract", schema=SCHEMA)))
    peaks = []
    with tempfile.TemporaryDirectory() as folder:
        environment = Processes(Path(folder)).environment | {"LINELOOP_RECOVERY_SECONDS": "30"}
        for name, build in CASES.items():
            (file := Path(folder, name)).write_bytes(build())
            command = [sys.executable, "-c", MEASURE, *LINELOOP, "run", "test", file, "--json"]
            run, peak = map(decode, subprocess.check_output(command, env=environment).splitlines())
            peaks.append(peak)
            print(f"  {name:24}{peak:6} MB  {(run.get('error') or {}).get('code', run['status'])}", flush=True)
    sys.exit(max(peaks) > TARGET_MB)
