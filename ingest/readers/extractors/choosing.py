"""Chooses among the figures that an extractor found for one field."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from ingest.readers.extractors.values import Value
from ingest.readers.reading import Notes, listed


def distinct(candidates: Iterable[Value]) -> list[Value]:
    """Keep the first candidate of each value."""
    firsts: dict[Any, Value] = {}
    for candidate in candidates:
        firsts.setdefault(candidate.value, candidate)
    return list(firsts.values())


def choose(candidates: list[Value], field: str, notes: Notes, confirmed: Collection[Any] = ()) -> Any:
    """Give the only value, or the only one in `confirmed`, those with which the invoice's sums agree. Else give None.

    Confidence decides nothing: an extractor can be sure of a figure that belongs to another field.
    """
    figures = [each for each in candidates if each.value is not None or re.search("[0-9]", each.stated.words)]
    options = distinct(each for each in figures if each.value in confirmed) or distinct(figures or candidates)
    if not options:
        return None
    if len(options) > 1:
        found = listed(each.stated.text or each.stated.words for each in options)
        notes.warn(f"{field} is null: the extractor found {found}, and nothing says which is right.", field)
        return None
    [chosen] = options
    if chosen.warning:
        notes.warn(f"{field}{chosen.warning}", field)
    return chosen.value
