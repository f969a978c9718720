from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import QuerySet

from common.transactions import write_transaction
from loops.models import Run


@contextmanager
def locked(run: Run) -> Iterator[Run]:
    """The run as it is now, in a transaction that holds its row. Every writer locks runs first, then Stores."""
    with write_transaction():
        yield Run.objects.select_for_update(no_key=True).get(pk=run.pk)


def lock_with_descendants(run: Run) -> list[Run]:
    """A locked run starts no more children, so none is missed."""
    return with_descendants(run, Run.objects.select_for_update(no_key=True))


def with_descendants(run: Run, among: QuerySet[Run]) -> list[Run]:
    """Parents before children."""
    family, generation = [], [run]
    while generation:
        family += generation
        generation = list(among.filter(parent__in=generation).order_by("id"))
    return family
