"""Exports entries as the rows of a spreadsheet.

A cell cannot hold every number or type exactly, so the last column has the whole entry as JSON. An import starts from
that column, and takes from the other cells only what somebody has changed in them.
"""

import re
from collections.abc import Iterator
from typing import Any

from django.db.models import F, Func, QuerySet, TextField

from common.values.arithmetic import NUMBER_TYPES
from common.values.codec import as_text, encode, shorten
from common.values.times import timestamp
from stores.models import Entry

KEY, VALUE, FIELD, EXACT = "key", "value", "value.", "exact"
ORIGIN = ("createdAt", "run", "itemIndex")
MAX_FIELDS, MAX_CHARACTERS = 200, 2_000

# Text that a workbook would read as an escape sequence (_x0041_), and characters that XML cannot hold.
_UNSAFE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)|[\x00-\x1f\x7f-\x9f\ufffe\uffff]")


def readable(value: Any) -> Any:
    """Convert a value for display in a cell: on one line, and shortened if it is long."""
    if type(value) in (bool, *NUMBER_TYPES):
        return value
    return shorten(_UNSAFE.sub(" ", as_text(value)).strip(), MAX_CHARACTERS)


def fits_header(name: str) -> bool:
    """Return whether a field's name can be written into a header as it is. Otherwise the field gets no column."""
    return bool(name) and readable(name) == name


def export_rows(entries: QuerySet[Entry]) -> Iterator[list[Any]]:
    """Yield the header and then the entries, oldest first, from one snapshot and in constant memory."""
    typed = entries.alias(kind=Func(F("value"), function="json_typeof", output_field=TextField()))
    fields = _field_names(typed.filter(kind="object"))
    has_plain = not fields or typed.exclude(kind="object").exists()
    yield [KEY, *[VALUE] * has_plain, *(FIELD + name for name in fields), *ORIGIN, EXACT]
    rows = entries.order_by("position").values_list("key", "value", "created_at", "run", "item_index")
    for key, value, created_at, run, index in rows.iterator():
        plain, named = (None, value) if isinstance(value, dict) else (value, {})
        cells = [key, *[plain] * has_plain, *map(named.get, fields)]
        origin = [timestamp(created_at), run and str(run), index]
        exact = _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", encode({KEY: key, VALUE: value}).decode())
        yield [*map(readable, cells), *origin, exact]


def _field_names(objects: QuerySet[Entry]) -> list[str]:
    """List the fields that get a column: those of the newest entry in its order, then the others alphabetically."""
    newest = objects.order_by("-position").values_list("value", flat=True).first() or {}
    name = Func(F("value"), function="json_object_keys", output_field=TextField())
    others = sorted(objects.values_list(name, flat=True).distinct()[:MAX_FIELDS])
    return [name for name in dict.fromkeys([*newest, *others]) if fits_header(name)][:MAX_FIELDS]
