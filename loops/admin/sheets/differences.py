"""Lists what a correction changed in a value."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from common.templatetags.values import json_line
from common.values.alignment import changed_items
from common.values.codec import encode
from common.values.paths import MISSING
from loops.admin.sheets.layout import Path, label


class Difference(NamedTuple):
    place: str
    before: str
    after: str


def differences(before: Any, after: Any, path: Path = ()) -> Iterator[Difference]:
    """Yield each changed value, and each removed or added item, in the order of the document."""
    if isinstance(before, dict) and isinstance(after, dict):
        for name in before | after:
            yield from differences(before.get(name, MISSING), after.get(name, MISSING), (*path, name))
    elif isinstance(before, list) and isinstance(after, list):
        for old, new in changed_items(before, after):
            sides = (MISSING if old is None else before[old], MISSING if new is None else after[new])
            yield from differences(*sides, (*path, (new if old is None else old) or 0))
    elif before is MISSING or after is MISSING or encode(before) != encode(after):
        yield Difference(label(path), *("nothing" if each is MISSING else json_line(each) for each in (before, after)))
