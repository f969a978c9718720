"""Lists what a correction changed in a value."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from common.templatetags.values import json_line
from common.values.codec import encode
from common.values.paths import MISSING
from loops.admin.sheets.layout import Path, label

_MAX_SHOWN = 20


class Difference(NamedTuple):
    place: str
    before: str
    after: str


def first_differences(before: Any, after: Any, path: Path = ()) -> list[Difference | None]:
    """Return the first few differences. A final None means that there are more."""
    found = list(islice(differences(before, after, path), _MAX_SHOWN + 1))
    return [each if position < _MAX_SHOWN else None for position, each in enumerate(found)]


def differences(before: Any, after: Any, path: Path = ()) -> Iterator[Difference]:
    if isinstance(before, dict) and isinstance(after, dict):
        for name in before | after:
            yield from differences(before.get(name, MISSING), after.get(name, MISSING), (*path, name))
    elif isinstance(before, list) and isinstance(after, list):
        for old, new in _pairs(before, after):
            sides = (MISSING if old is None else before[old], MISSING if new is None else after[new])
            yield from differences(*sides, (*path, new if old is None else old))
    elif before is MISSING or after is MISSING or encode(before) != encode(after):
        yield Difference(label(path), *("nothing" if each is MISSING else json_line(each) for each in (before, after)))


def _pairs(before: list[Any], after: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Yield the old and new positions of the items that differ, with None for an added or removed item.

    Items are aligned first, so that removing a line does not make every later line look changed.
    """
    old, new = list(map(encode, before)), list(map(encode, after))
    if len(old) == len(new):
        yield from ((at, at) for at in range(len(old)) if old[at] != new[at])
        return
    for verb, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if verb != "equal":
            yield from zip_longest(range(old_start, old_end), range(new_start, new_end))
