"""How one field is compared between the rows that share a key."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import Field

from loops.expressions import paths
from loops.expressions.operators import identity, require_number
from loops.expressions.predicates import near
from loops.nodes.fields import Checked, FieldPath, Settings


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

    def partners(self, lefts: list[Any], rights: list[Any], tolerance: Any) -> Iterator[tuple[Any, Any, bool]]:
        """Each left value, a right one that it agrees with or else one to show beside it, and whether it agrees."""
        exact = set(map(identity, rights))
        numbers = sorted(right for right in rights if right is not None) if self._is_numeric else []
        for key, left in {identity(left): left for left in lefts}.items():
            if key in exact:
                yield left, left, True
                continue
            place = bisect(numbers, left) if left is not None else None
            neighbours = [] if place is None else numbers[max(place - 1, 0) : place + 1]
            agreeing = [right for right in neighbours if self._agrees(left, right, tolerance)]
            yield left, (agreeing or neighbours or rights)[0], bool(agreeing)

    def tiers(self, lefts: list[Row], rights: list[Row], tolerance: Any) -> Iterator[Pair]:
        """Where the right rows differ in this field, as in their price: the rows of both sides for each value."""
        ours, theirs = self.values(lefts), self.values(rights)
        tiers: dict[Any, Pair] = defaultdict(lambda: ([], []))
        for row, value in zip(rights, theirs, strict=True):
            tiers[identity(value)][1].append(row)
        if len(tiers) < 2:
            return
        numbers = sorted(value for value in tiers if value is not None) if self._is_numeric else []
        partners = {identity(left): identity(right) for left, right, _ in self.partners(ours, theirs, tolerance)}
        for row, value in zip(lefts, ours, strict=True):
            partner = partners[identity(value)]
            place = bisect(numbers, partner) if numbers and value is not None else None
            beside = [] if place is None else numbers[max(place - 2, 0) : place + 1]
            # One that agrees with several values may count against any of them.
            if sum(self._agrees(value, right, tolerance) for right in beside) < 2:
                tiers[partner][0].append(row)
        yield from (tier for tier in tiers.values() if tier[0])

    @property
    def _is_numeric(self) -> bool:
        return self.at_most or self.tolerance is not None

    def _agrees(self, left: Any, right: Any, tolerance: Any) -> bool:
        return (self.at_most and left <= right) or near(left, right, tolerance)
