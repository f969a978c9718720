"""Where in the uploaded file an item stands, so that a finding can name its row.

A node whose payload has `lineItems` gives their `sourceRows` in its metadata. An item is known by its identity, and
so keeps its row through filters, sorting and batches.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from loops.expressions.compiler import Scope


def pack_rows(numbers: Iterable[int]) -> list[list[int]]:
    """The first and the last row of each unbroken stretch."""
    stretches: list[list[int]] = []
    for number in numbers:
        if stretches and stretches[-1][1] == number - 1:
            stretches[-1][1] = number
        else:
            stretches.append([number, number])
    return stretches


def unpack_rows(stretches: list[list[int]]) -> Iterator[int]:
    return (number for first, last in stretches for number in range(first, last + 1))


def row_of(item: Any, scope: Scope, cache: dict[str, Any]) -> int | None:
    for name, node in scope.items():
        metadata = node.get("metadata", {}) if isinstance(node, dict) and name not in ("vars", "item") else {}
        # A corrected payload may have other lines than the file.
        if "sourceRows" not in metadata or metadata.get("corrected"):
            continue
        items = node["payload"]["lineItems"]
        indexed, rows = cache.get(f"rows of {name}", (None, {}))
        if indexed is not items:
            rows = dict(zip(map(id, items), unpack_rows(metadata["sourceRows"]), strict=True))
            cache[f"rows of {name}"] = items, rows
        if id(item) in rows:
            return rows[id(item)]
    return None
