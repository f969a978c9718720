"""The first process to come starts the cluster, and the last to leave stops it.

Each holds a shared lock on one file. The kernel drops it however the process ends, so the count cannot go wrong.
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


def _open(cluster: Cluster, name: str) -> int:
    return os.open(cluster.folder / f"{name}.lock", os.O_RDWR | os.O_CREAT, 0o600)


def _try_exclusive(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def _in_control(cluster: Cluster) -> Iterator[None]:
    """Only one process at a time starts or stops the server."""
    lock = _open(cluster, "control")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def join(home: Path) -> Path:
    """Returns the socket's folder. Called for every new connection, so a server that has died is started again."""
    cluster = Cluster(home)
    cluster.prepare()
    with _in_control(cluster):
        if (os.getpid(), home) not in _joined:
            users = _open(cluster, "users")
            fcntl.flock(users, fcntl.LOCK_SH)
            _joined.add((os.getpid(), home))
            atexit.register(_leave, cluster, users, os.getpid())
            _start_watcher(cluster)
        return cluster.start()


def _leave(cluster: Cluster, users: int, pid: int) -> None:
    # A forked child shares its parent's lock, and must not give it up.
    if os.getpid() == pid:
        _stop_if_last(cluster, users)


def _stop_if_last(cluster: Cluster, users: int) -> bool:
    # The home may have been deleted meanwhile, or the server be gone already.
    with suppress(OSError, ImproperlyConfigured), _in_control(cluster):
        if not _try_exclusive(users):
            return False
        cluster.stop()
        fcntl.flock(users, fcntl.LOCK_UN)
    return True


def _start_watcher(cluster: Cluster) -> None:
    """It stops the server when the last process is killed and cannot do so itself."""
    lock = _open(cluster, "watcher")
    if _try_exclusive(lock):
        command = [sys.executable, "-P", "-m", __name__, cluster.home]
        silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run(command, pass_fds=[lock], start_new_session=True, check=True, **silent)  # type: ignore[call-overload]
    os.close(lock)


def _watch(cluster: Cluster) -> None:
    users = _open(cluster, "users")
    while True:
        fcntl.flock(users, fcntl.LOCK_EX)
        fcntl.flock(users, fcntl.LOCK_UN)
        if _stop_if_last(cluster, users):
            # At once: a process that joins now must find the watcher's lock free.
            os._exit(0)


if __name__ == "__main__" and os.fork() == 0:
    _watch(Cluster(Path(sys.argv[1])))
