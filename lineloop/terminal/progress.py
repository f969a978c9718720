"""The progress bars of `lineloop run`: one for the files, and one for the passes of a Repeat."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import DatabaseError, InterfaceError, connection
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from loops.models import Run

_POLL_SECONDS = 0.2


def progress_bars(screen: Console, is_hidden: bool) -> Progress:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=screen, transient=True, redirect_stdout=False, disable=is_hidden)


@contextmanager
def show_passes(run: Run, progress: Progress) -> Iterator[None]:
    """Show a bar for the passes of the run's current Repeat while the block runs.

    A thread polls the database for it, because the passes may run in a worker process.
    """
    ended = threading.Event()
    poller = threading.Thread(target=_poll_progress, args=[run, progress, ended], daemon=True)
    poller.start()
    try:
        yield
    finally:
        ended.set()
        poller.join()


def _poll_progress(run: Run, progress: Progress, ended: threading.Event) -> None:
    bar, node = None, None
    # If the database is unavailable, the bar just stops moving.
    with suppress(DatabaseError, InterfaceError):
        while not progress.disable and not ended.wait(_POLL_SECONDS):
            if state := Run.objects.values_list("progress", flat=True).get(pk=run.pk):
                if bar is not None and state["node"] != node:
                    progress.remove_task(bar)
                if bar is None or state["node"] != node:
                    bar, node = progress.add_task(state["node"], total=state["total"]), state["node"]
                progress.update(bar, completed=state["done"])
    if bar is not None:
        progress.remove_task(bar)
    connection.close()
