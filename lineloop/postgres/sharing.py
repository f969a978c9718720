"""Shares the private PostgreSQL between processes: the first to join starts it, and the last to leave stops it.

Each process holds a shared lock on one file. The kernel releases it however the process ends, so it cannot go stale.
"""

import atexit
import fcntl
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from lineloop.postgres.cluster import Cluster

_joined: set[tuple[int, Path]] = set()


def _open_lock_file(cluster: Cluster, name: str) -> int:
    return os.open(cluster.folder / f"{name}.lock", os.O_RDWR | os.O_CREAT, 0o600)


def _try_exclusive(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def _control_lock(cluster: Cluster) -> Iterator[None]:
    """Hold the lock that lets only one process at a time start or stop the server."""
    lock = _open_lock_file(cluster, "control")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def join(home: Path) -> Path:
    """Register this process as a user of the server, start it if necessary, and return the socket's folder.

    This is called for every new connection, so a server that has died is started again.
    """
    cluster = Cluster(home)
    cluster.prepare()
    with _control_lock(cluster):
        if (os.getpid(), home) not in _joined:
            users_lock = _open_lock_file(cluster, "users")
            fcntl.flock(users_lock, fcntl.LOCK_SH)
            _joined.add((os.getpid(), home))
            atexit.register(_leave, cluster, users_lock, os.getpid())
            _start_watcher(cluster)
        return cluster.start()


def _leave(cluster: Cluster, users_lock: int, pid: int) -> None:
    # A forked child shares its parent's lock, and must not give it up.
    if os.getpid() == pid:
        _stop_if_last(cluster, users_lock)


def _stop_if_last(cluster: Cluster, users_lock: int) -> bool:
    """Stop the server unless another process uses it. Return False if one does."""
    # The home may have been deleted meanwhile, or the server may be gone already.
    with suppress(OSError, ImproperlyConfigured), _control_lock(cluster):
        if not _try_exclusive(users_lock):
            return False
        cluster.stop()
        fcntl.flock(users_lock, fcntl.LOCK_UN)
    return True


def _start_watcher(cluster: Cluster) -> None:
    """Start the watcher process unless it is running. It stops the server if the last user is killed."""
    lock = _open_lock_file(cluster, "watcher")
    if _try_exclusive(lock):
        # The shell leaves it in the background, so this process neither waits for it to load nor has it as a child.
        command = ["/bin/sh", "-c", '"$@" &', "sh", sys.executable, "-P", "-m", __name__, cluster.home]
        silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run(command, pass_fds=[lock], start_new_session=True, check=True, **silent)  # type: ignore[call-overload]
    os.close(lock)


def _watch(cluster: Cluster) -> None:
    """Wait until no process uses the server, then stop it and exit."""
    users_lock = _open_lock_file(cluster, "users")
    while True:
        fcntl.flock(users_lock, fcntl.LOCK_EX)
        fcntl.flock(users_lock, fcntl.LOCK_UN)
        if _stop_if_last(cluster, users_lock):
            # Exit at once: a process that joins now must find the watcher's lock free.
            os._exit(0)


if __name__ == "__main__":
    _watch(Cluster(Path(sys.argv[1])))
