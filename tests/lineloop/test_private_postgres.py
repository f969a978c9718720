import os
import shutil
import stat
import sys
from pathlib import Path

from django.conf import settings

from tests.support.processes import eventually, process_table

RUN = ("run", settings.BASE_DIR / "examples/invoices.yaml", settings.BASE_DIR / "examples/invoice.json")


def private(home, **more):
    return {"DATABASE_URL": "", "LINELOOP_HOME": str(home), **more}


def server_of(home):
    """Return the lines of the server's lock file, if it is running."""
    lock = home / "postgres/server/data/postmaster.pid"
    return lock.read_text().splitlines() if lock.exists() else None


def test_it_is_shared_while_in_use_and_stops_after_the_last_process_however_that_ends(processes, folder):
    home = folder / "a home's path, with $paces"
    worker = processes.start("worker", **private(home))
    assert processes.call(*RUN, **private(home)).returncode == 0
    pid, _, _, _, socket_folder, listen_address, *_ = server_of(home)
    assert (listen_address, stat.S_IMODE(Path(socket_folder).stat().st_mode)) == ("", 0o700)
    assert stat.S_IMODE((home / "secret-key").stat().st_mode) == 0o600

    worker.kill()
    eventually(lambda: int(pid) not in process_table())
    assert "slug: invoices" in processes.call("pipeline", "export", "invoices", **private(home)).stdout
    assert server_of(home) is None
    shutil.rmtree(socket_folder)


def test_it_outlasts_the_thread_that_renews_leases(processes, folder):
    # Registered first, so it runs last.
    processes.command = [
        sys.executable,
        "-c",
        "import atexit, threading; atexit.register(lambda: print([each.name for each in threading.enumerate()]));"
        "from lineloop.cli import main; main()",
    ]
    done = processes.call(*RUN, **private(folder / "home"))
    assert (done.stdout.splitlines()[-1], done.stderr, server_of(folder / "home")) == ("['MainThread']", "", None)


def test_the_embedded_programs_serve_a_machine_without_any(processes, folder):
    done = processes.call(*RUN, **private(folder / "home", LINELOOP_POSTGRES_BIN="embedded"))
    assert (done.returncode, done.stderr, server_of(folder / "home")) == (0, "", None)


def test_missing_programs_are_named_and_help_needs_none(processes, folder):
    without = private(folder, LINELOOP_POSTGRES_BIN=str(folder))
    done = processes.call(*RUN, **without)
    assert (done.returncode, "apt install postgresql" in done.stderr, "Traceback" in done.stderr) == (2, True, False)
    assert processes.call("run", "--help", **without).returncode == 0


def test_no_permission_outside_the_home_is_changed(processes, folder):
    folder.chmod(0o700)
    done = processes.call(*RUN, **private(folder / "home"))
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert "cannot reach" in done.stderr if os.geteuid() == 0 else done.returncode == 0
