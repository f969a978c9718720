"""How one field is compared between the rows that share a key."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from pydantic import Field

from common.values.arithmetic import Number
from loops.contract.fields import Checked, FieldPath, Settings
from loops.expressions import paths
from loops.expressions.operators import CALCULATIONS, identity, require_number
from loops.expressions.predicates import near

_add = CALCULATIONS["+"]


class Tolerance(Checked):
    def check(self, value: Any) -> Any:
        near(0, 0, value)
        return value


class Row(NamedTuple):
    side: str
    position: int
    key: Any
    item: Any

    def field(self, path: str, as_number: str | None = None) -> Any:
        """`as_number` names what needs one."""
        label = f"{self.side}[{self.position}]"
        value = paths.require(self.item, paths.keys_of(path), label)
        return require_number(value, f"The {as_number} of {label}.{path}") if as_number else value


# The rows of the left side, and those of the right.
Pair = tuple[list[Row], list[Row]]


class Comparison(Settings):
    field: FieldPath = Field(min_length=1, description="A field of the items on both sides, such as price.net.")
    tolerance: Tolerance | None = Field(None, description='How far left may be from right: a number, or "2%" of it.')
    at_most: bool = Field(False, description="Left may be less than right by any amount.")

    def values(self, rows: list[Row]) -> list[Any]:
        values = [row.field(self.field) for row in rows]
        if self._is_numeric:
            for row, value in zip(rows, values, strict=True):
                if value is not None:
                    row.field(self.field, "comparison")
        return values

    def differences(self, lefts: list[Any], rights: list[Any], tolerance: Any) -> Iterator[tuple[Any, Any]]:
        """Each left value that agrees with no right one, and a right one to show beside it."""
        exact = set(map(identity, rights))
        numbers = sorted(right for right in rights if right is not None) if self._is_numeric else []
        for key, left in {identity(left): left for left in lefts}.items():
            if key in exact:
                continue
            place = bisect_left(numbers, left) if left is not None else None
            neighbours = [] if place is None else numbers[max(place - 1, 0) : place + 1]
            if not any(self._agrees(left, right, tolerance) for right in neighbours):
                yield left, (neighbours or rights)[0]

    def shares(self, pair: Pair, tolerance: Any, summed: str) -> Iterator[tuple[Any, Number, Number]]:
        """Where right rows differ in this field: a value, and each side's sum over the rows that go with it."""
        ours, theirs = (self._sums(rows, summed) for rows in pair)
        if len(theirs) < 2:
            return
        if not self._is_numeric:
            yield from ((value, amount, theirs[key][1]) for key, (value, amount) in ours.items())
            return
        values = sorted(value for value in theirs if value is not None)
        up_to = list(accumulate((theirs[value][1] for value in values), _add, initial=0))
        # From the dearest down: what agrees with fewer values draws on the same rows.
        drawn: dict[int, Number] = defaultdict(int)
        spans: dict[tuple[int, int], Number] = {}
        for left in sorted((value for value in ours if value is not None), reverse=True):
            start, end = self._span(left, values, tolerance)
            spans[start, end] = drawn[end] = _add(drawn[end], ours[left][1])
        for (start, end), amount in spans.items():
            yield values[start], amount, CALCULATIONS["-"](up_to[end], up_to[start])

    def _sums(self, rows: list[Row], summed: str) -> dict[Any, tuple[Any, Number]]:
        sums: dict[Any, tuple[Any, Number]] = {}
        for row, value in zip(rows, self.values(rows), strict=True):
            _, so_far = sums.get(key := identity(value), (None, 0))
            sums[key] = value, _add(so_far, row.field(summed, "sum"))
        return sums

    def _span(self, left: Number, values: list[Number], tolerance: Any) -> tuple[int, int]:
        """The values that it agrees with lie next to each other."""
        place = bisect_left(values, left)
        start = bisect_left(values, True, 0, place, key=lambda right: self._agrees(left, right, tolerance))
        return start, bisect_left(values, True, place, key=lambda right: not self._agrees(left, right, tolerance))

    @property
    def _is_numeric(self) -> bool:
        return self.at_most or self.tolerance is not None

    def _agrees(self, left: Any, right: Any, tolerance: Any) -> bool:
        return (self.at_most and left <= right) or near(left, right, tolerance)
