"""Compares one field between the left and right rows that share a key."""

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
    """How far two numbers may differ: an amount, or a percentage such as "2%"."""

    def check(self, value: Any) -> Any:
        near(0, 0, value)
        return value


class Row(NamedTuple):
    """An item of the left or the right list, with its position and its key."""

    side: str
    position: int
    key: Any
    item: Any

    def field(self, path: str, as_number: str | None = None) -> Any:
        """Return the item's value at `path`.

        With `as_number`, the value must be a number. `as_number` names the operation that needs it, for the error
        message.
        """
        label = f"{self.side}[{self.position}]"
        value = paths.require(self.item, paths.keys_of(path), label)
        return require_number(value, f"The {as_number} of {label}.{path}") if as_number else value


# The left rows and the right rows that are compared with each other.
Pair = tuple[list[Row], list[Row]]


class Comparison(Settings):
    field: FieldPath = Field(min_length=1, description="A field of the items on both sides, such as price.net.")
    tolerance: Tolerance | None = Field(
        None, description='How far left may differ from right: a number, or a percentage of right, such as "2%".'
    )
    at_most: bool = Field(False, description="Left may be less than right by any amount.")

    def values(self, rows: list[Row]) -> list[Any]:
        """Return this field's value in each row. A numeric comparison accepts only numbers and null."""
        values = [row.field(self.field) for row in rows]
        if self._is_numeric:
            for row, value in zip(rows, values, strict=True):
                if value is not None:
                    row.field(self.field, "comparison")
        return values

    def differences(self, lefts: list[Any], rights: list[Any], tolerance: Any) -> Iterator[tuple[Any, Any]]:
        """Yield each left value that agrees with no right value, with a right value to show beside it."""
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
        """Yield `(value, left sum, right sum)` of the field `summed`, for each value of this field.

        For example, the quantity billed and the quantity ordered at each price. Yields nothing if all right rows have
        the same value.
        """
        left_sums, right_sums = (self._sums(rows, summed) for rows in pair)
        if len(right_sums) < 2:
            return
        if not self._is_numeric:
            yield from ((value, amount, right_sums[key][1]) for key, (value, amount) in left_sums.items())
            return
        values = sorted(value for value in right_sums if value is not None)
        running_totals = list(accumulate((right_sums[value][1] for value in values), _add, initial=0))
        # Highest value first. Ranges that end at the same right value use up the same rows, so their amounts add up.
        used: dict[int, Number] = defaultdict(int)
        ranges: dict[tuple[int, int], Number] = {}
        for left in sorted((value for value in left_sums if value is not None), reverse=True):
            start, end = self._agreeing_range(left, values, tolerance)
            ranges[start, end] = used[end] = _add(used[end], left_sums[left][1])
        for (start, end), amount in ranges.items():
            yield values[start], amount, CALCULATIONS["-"](running_totals[end], running_totals[start])

    def _sums(self, rows: list[Row], summed: str) -> dict[Any, tuple[Any, Number]]:
        """Add up the field `summed` for each distinct value of this field."""
        sums: dict[Any, tuple[Any, Number]] = {}
        for row, value in zip(rows, self.values(rows), strict=True):
            _, so_far = sums.get(key := identity(value), (None, 0))
            sums[key] = value, _add(so_far, row.field(summed, "sum"))
        return sums

    def _agreeing_range(self, left: Number, values: list[Number], tolerance: Any) -> tuple[int, int]:
        """Return the slice bounds of the sorted `values` that agree with `left`. They are always adjacent."""
        place = bisect_left(values, left)
        start = bisect_left(values, True, 0, place, key=lambda right: self._agrees(left, right, tolerance))
        return start, bisect_left(values, True, place, key=lambda right: not self._agrees(left, right, tolerance))

    @property
    def _is_numeric(self) -> bool:
        return self.at_most or self.tolerance is not None

    def _agrees(self, left: Any, right: Any, tolerance: Any) -> bool:
        return (self.at_most and left <= right) or near(left, right, tolerance)
