"""The progress bars of `lineloop run`: one for the files, and one for the passes of a Repeat."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import DatabaseError, InterfaceError, connection
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from loops.models import Run

_POLL_SECONDS = 0.2


def bars(screen: Console, is_hidden: bool) -> Progress:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=screen, transient=True, redirect_stdout=False, disable=is_hidden)


@contextmanager
def following(run: Run, progress: Progress) -> Iterator[None]:
    """It asks the database, because a worker may be the one that runs the passes."""
    ended = threading.Event()
    watcher = threading.Thread(target=_follow, args=[run, progress, ended], daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def _follow(run: Run, progress: Progress, ended: threading.Event) -> None:
    bar, node = None, None
    # A bar is not worth an error: without the database it stands still.
    with suppress(DatabaseError, InterfaceError):
        while not progress.disable and not ended.wait(_POLL_SECONDS):
            if now := Run.objects.values_list("progress", flat=True).get(pk=run.pk):
                if bar is not None and now["node"] != node:
                    progress.remove_task(bar)
                if bar is None or now["node"] != node:
                    bar, node = progress.add_task(now["node"], total=now["total"]), now["node"]
                progress.update(bar, completed=now["done"])
    if bar is not None:
        progress.remove_task(bar)
    connection.close()
