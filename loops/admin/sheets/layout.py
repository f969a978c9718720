"""Divides a JSON value into fields and tables."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from common.values.paths import MISSING, find

Path = tuple[str | int, ...]

_MAX_COLUMNS = 60


def has_room(value: Any, path: Path) -> bool:
    """Return whether a scalar can be put at this path without overwriting or reshaping anything but a scalar."""
    for part in path:
        is_object = isinstance(value, dict) or value is None or value is MISSING
        found = find(value, (part,))
        if found is MISSING and not (is_object and isinstance(part, str)):
            return False
        value = found
    return not isinstance(value, dict | list)


def label(path: Path) -> str:
    """Return a path as shown to users, such as "lineItems / 2 / amount". Positions are numbered from 1."""
    return " / ".join(part if isinstance(part, str) else str(part + 1) for part in path) or "value"


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yield the path and value of everything inside nested objects. Arrays are not entered."""
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from leaves(inner, (*path, name))
    else:
        yield path, value


@dataclass(eq=False)
class Table:
    """An array, shown with one row for each item."""

    number: int
    path: Path
    rows: list[Any]
    # The paths within a row, each with a count of the types found there.
    columns: dict[Path, Counter[type]] = field(default_factory=dict)


class Layout:
    """The fields and tables of a value. Every scalar appears exactly once, as a field or as a table cell."""

    def __init__(self, value: Any, wanted: Iterable[Path] = ()) -> None:
        """Lay out `value`. The paths in `wanted` get a field or a column even if the value lacks them."""
        self.value = value
        self.fields: list[Path] = []
        self.tables: list[Table] = []
        for path, leaf in leaves(value):
            self._place(path, leaf)
        for table in self.tables:
            self._add_columns(table)
        for path in wanted:
            if find(value, path) is MISSING and has_room(value, path):
                self._add_missing(path)

    def add_empty_table(self, path: Path, columns: Iterable[Path]) -> None:
        """Give an empty array a table, so that lines can be added to it. It also remains a field."""
        self.tables.append(Table(len(self.tables), path, [], {column: Counter() for column in columns}))

    def _place(self, path: Path, leaf: Any) -> None:
        if isinstance(leaf, list) and leaf:
            self.tables.append(Table(len(self.tables), path, leaf))
        else:
            self.fields.append(path)

    def _add_columns(self, table: Table) -> None:
        for index, row in enumerate(table.rows):
            for column, leaf in leaves(row):
                fits = column in table.columns or len(table.columns) < _MAX_COLUMNS
                if fits:
                    if column not in table.columns:
                        table.columns[column] = Counter()
                    table.columns[column][type(leaf)] += 1
                if not fits or (isinstance(leaf, list) and leaf):
                    self._place((*table.path, index, *column), leaf)

    def _add_missing(self, path: Path) -> None:
        for table in reversed(self.tables):
            depth = len(table.path)
            if path[:depth] == table.path and len(table.columns) < _MAX_COLUMNS:
                table.columns.setdefault(path[depth + 1 :], Counter())
                return
        self.fields.append(path)
