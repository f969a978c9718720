"""Selects among a document's adjustments or payments, where it is open which of them a sum includes."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import combinations
from typing import TypeVar

from loops.invoices.figures import add_up

T = TypeVar("T")

# The number of selections grows quickly, so not all are tried for more values than these.
_MAX_COMBINED, _MAX_RUN = 8, 24


def subsets(values: Sequence[T]) -> Iterator[tuple[T, ...]]:
    """Yield selections of the values, the largest first: all of a few, and of more those that stand together."""
    for size in range(len(values), 0, -1):
        if len(values) <= _MAX_COMBINED:
            yield from combinations(values, size)
        elif len(values) <= _MAX_RUN or size == len(values):
            yield from (tuple(values[start : start + size]) for start in range(len(values) - size + 1))
    yield ()


def subset_sums(values: Sequence[Decimal]) -> set[Decimal]:
    return set(map(add_up, subsets(values)))
