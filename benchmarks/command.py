"""What a script's gate pays for one small file: `python -m benchmarks.command [OTHER_LINELOOP]`.

It times the whole `lineloop run` process. Given the `lineloop` program of another version, it runs the two in turn.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from django.conf import settings

from benchmarks.harness import machine
from common.sql import query
from tests.support.processes import LINELOOP, Processes, plain_environment

ROUNDS = 15
ARGUMENTS = ["run", settings.BASE_DIR / "examples/invoices.yaml", settings.BASE_DIR / "examples/invoice.json"]


def seconds(program, environment):
    start = time.perf_counter()
    subprocess.run([*program, *ARGUMENTS], env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def environments(name, folder):
    """Yield the settings for a database that is running, and for a private one that each run starts and stops."""
    query(f"CREATE DATABASE {name}")
    running = Processes(folder).environment["DATABASE_URL"].removesuffix("postgres") + name
    for case, url in {"A running PostgreSQL": running, "The private PostgreSQL": ""}.items():
        yield case, plain_environment() | {"DATABASE_URL": url, "LINELOOP_HOME": str(folder / name)}


if __name__ == "__main__":
    print(machine())
    programs = {"this": LINELOOP, "other": sys.argv[1:2]} if sys.argv[1:] else {"this": LINELOOP}
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary:
        # Under root, the private PostgreSQL runs as another account.
        Path(temporary).chmod(0o711)
        cases = {(case, name): found for name in programs for case, found in environments(name, Path(temporary))}
        times = {key: [] for key in cases}
        for _ in range(1 + ROUNDS):
            for (case, name), environment in cases.items():
                times[case, name].append(seconds(programs[name], environment))
    for (case, name), each in sorted(times.items()):
        # The first run creates the tables.
        print(f"  {case + ', ' + name + ' version':50}{statistics.median(each[1:]):6.2f} s")
