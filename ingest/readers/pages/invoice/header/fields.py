"""Collects the fields that no sum can prove, with where each was found."""

from collections.abc import Iterable
from typing import NamedTuple

from ingest.readers.pages.layout import Cell
from ingest.readers.reading import Notes, quote_list


class Found(NamedTuple):
    """A possible value of a field."""

    value: str
    place: Cell
    # The lower, the more clearly its label names the field.
    rank: int = 0


class Fields:
    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self.found: dict[str, Found] = {}

    def value(self, path: str) -> str | None:
        return self.found[path].value if path in self.found else None

    def settle(self, path: str, candidates: Iterable[Found], warn_if_missing: bool = False) -> None:
        """Set a field if the candidates with the clearest label agree. Otherwise leave it null, with a warning."""
        best = best_ranked(candidates)
        if len(best) == 1:
            self.found[path] = best[0]
        elif best:
            self.leave_null(path, f"it could be {quote_list(each.value for each in best)}")
        elif warn_if_missing:
            self.leave_null(path, "no label on the page settles it")

    def leave_null(self, path: str, reason: str) -> None:
        self.notes.warn(f"{path} is null: {reason}.", path)


def best_ranked(candidates: Iterable[Found]) -> list[Found]:
    """Return the distinct values that have the best rank. Case, spaces and punctuation make no difference."""
    ranked = sorted(candidates, key=lambda each: each.rank)
    distinct: dict[str, Found] = {}
    for each in ranked:
        if each.rank == ranked[0].rank:
            distinct.setdefault("".join(filter(str.isalnum, each.value.casefold())), each)
    return list(distinct.values())
