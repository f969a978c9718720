"""Which part of a value is a field, and which a table."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from common.values.paths import MISSING
from common.values.paths import find as find

Path = tuple[str | int, ...]

_MAX_COLUMNS = 60


def has_room(value: Any, path: Path) -> bool:
    """Whether a plain value can be put at this path without destroying anything."""
    for part in path:
        is_object = isinstance(value, dict) or value is None or value is MISSING
        found = find(value, (part,))
        if found is MISSING and not (is_object and isinstance(part, str)):
            return False
        value = found
    return not isinstance(value, dict | list)


def label(path: Path) -> str:
    """Positions count from 1, like lines."""
    return " / ".join(part if isinstance(part, str) else str(part + 1) for part in path) or "value"


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Arrays count as leaves."""
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from leaves(inner, (*path, name))
    else:
        yield path, value


@dataclass(eq=False)
class Table:
    number: int
    path: Path
    rows: list[Any]
    # Paths within a row, each with how often it holds which type.
    columns: dict[Path, Counter[type]] = field(default_factory=dict)


class Layout:
    """Every plain value has exactly one place: among the fields, or in a cell of a table."""

    def __init__(self, value: Any, wanted: Iterable[Path] = ()) -> None:
        """`wanted` are paths that get a place even if the value lacks them."""
        self.value = value
        self.fields: list[Path] = []
        self.tables: list[Table] = []
        for path, leaf in leaves(value):
            self._place(path, leaf)
        for table in self.tables:
            self._fill(table)
        for path in wanted:
            if find(value, path) is MISSING and has_room(value, path):
                self._make_place(path)

    def _place(self, path: Path, leaf: Any) -> None:
        if isinstance(leaf, list) and leaf:
            self.tables.append(Table(len(self.tables), path, leaf))
        else:
            self.fields.append(path)

    def _fill(self, table: Table) -> None:
        for index, row in enumerate(table.rows):
            for column, leaf in leaves(row):
                fits = column in table.columns or len(table.columns) < _MAX_COLUMNS
                if fits:
                    if column not in table.columns:
                        table.columns[column] = Counter()
                    table.columns[column][type(leaf)] += 1
                if not fits or (isinstance(leaf, list) and leaf):
                    self._place((*table.path, index, *column), leaf)

    def _make_place(self, path: Path) -> None:
        for table in reversed(self.tables):
            depth = len(table.path)
            if path[:depth] == table.path and len(table.columns) < _MAX_COLUMNS:
                table.columns.setdefault(path[depth + 1 :], Counter())
                return
        self.fields.append(path)
