"""Finds the row of the uploaded file that an item came from, so that a finding can name it.

A node whose payload has `lineItems` lists their `sourceRows` in its metadata. Items are looked up by object identity,
because an item stays the same object through filters, sorting and batches, while its index does not.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from loops.contract.context import RunContext, per_attempt
from loops.expressions.compiler import Scope


class _RowIndex(NamedTuple):
    # Holding on to the items keeps their ids from being reused.
    items: list[Any]
    row_by_id: dict[int, int]


@per_attempt
def _indexes(context: RunContext) -> dict[str, _RowIndex]:
    return {}


def pack_rows(numbers: Iterable[int]) -> list[list[int]]:
    """Compress ascending row numbers into ranges, each as [first, last]."""
    ranges: list[list[int]] = []
    for number in numbers:
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    return ranges


def unpack_rows(ranges: list[list[int]]) -> Iterator[int]:
    return (number for first, last in ranges for number in range(first, last + 1))


def row_of(item: Any, scope: Scope, context: RunContext) -> int | None:
    """Return the item's row, or None if it is not one of the file's lines."""
    indexes = _indexes(context)
    for name, node in scope.items():
        metadata = node.get("metadata", {}) if isinstance(node, dict) and name not in ("vars", "item") else {}
        # A corrected payload may have other lines than the file.
        if "sourceRows" not in metadata or metadata.get("corrected"):
            continue
        items = node["payload"]["lineItems"]
        if name not in indexes or indexes[name].items is not items:
            rows = unpack_rows(metadata["sourceRows"])
            indexes[name] = _RowIndex(items, dict(zip(map(id, items), rows, strict=True)))
        if row := indexes[name].row_by_id.get(id(item)):
            return row
    return None
