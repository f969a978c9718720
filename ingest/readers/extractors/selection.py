"""Chooses one value when an extractor found several candidates for a field."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from ingest.readers.extractors.values import ParsedValue
from ingest.readers.reading import Notes, quote_list


def distinct(candidates: Iterable[ParsedValue]) -> list[ParsedValue]:
    """Drop duplicates, keeping the first candidate with each value."""
    by_value: dict[Any, ParsedValue] = {}
    for each in candidates:
        by_value.setdefault(each.value, each)
    return list(by_value.values())


def choose(candidates: list[ParsedValue], field: str, notes: Notes, confirmed: Collection[Any] = ()) -> Any:
    """Return the field's value, or None with a warning if the candidates disagree.

    `confirmed` holds the values with which the invoice's sums add up; candidates among them win over the rest.
    Confidence is ignored, because an extractor can be sure of a number that belongs to another field.
    """
    plausible = [each for each in candidates if each.value is not None or re.search("[0-9]", each.candidate.best_text)]
    options = distinct(each for each in plausible if each.value in confirmed) or distinct(plausible or candidates)
    if not options:
        return None
    if len(options) > 1:
        found = quote_list(each.candidate.text or each.candidate.best_text for each in options)
        notes.warn(f"{field} is null: the extractor found {found}, and it is unclear which is right.", field)
        return None
    [chosen] = options
    if chosen.warning:
        notes.warn(f"{field}{chosen.warning}", field)
    return chosen.value
