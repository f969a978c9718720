from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import Field

from loops.engine.frame import Frame
from loops.engine.outcome import Outcome
from loops.expressions import paths
from loops.expressions.compiler import Scope
from loops.expressions.errors import ExpressionError, NullInKey
from loops.expressions.operators import CALCULATIONS, identity, require_number
from loops.expressions.predicates import near
from loops.expressions.sizes import measure
from loops.nodes.base import NodeType
from loops.nodes.fields import Checked, Key, Settings, Source
from loops.nodes.items import comparable, for_each
from loops.nodes.validation import Severity
from stores.values.arithmetic import NUMBER_TYPES, explain
from stores.values.codec import as_text, describe, shorten

if TYPE_CHECKING:
    from loops.definitions.graph import GraphNode, Plan
    from loops.definitions.report import Report

_MAX_FINDINGS = 1_000


class Tolerance(Checked):
    def check(self, value: Any) -> Any:
        near(0, 0, value)
        return value


class ItemKey(Key):
    extra_names = frozenset({"item"})

    def value(self, scope: Scope) -> Any:
        """None for a key with null among its parts, which is equal to no other."""
        try:
            key = self.evaluate(scope)
        except NullInKey:
            return None
        return None if type(key) is list and None in key else key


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


class Comparison(Settings):
    field: str = Field(min_length=1, description="A field of the items on both sides, such as price.net.")
    tolerance: Tolerance | None = Field(None, description='How far left may be from right: a number, or "2%" of it.')
    at_most: bool = Field(False, description="Left may be less than right by any amount.")

    def values(self, rows: list[Row]) -> list[Any]:
        values = [row.field(self.field) for row in rows]
        if self.at_most or self.tolerance is not None:
            for row, value in zip(rows, values, strict=True):
                if value is not None:
                    row.field(self.field, "comparison")
        return values

    def differences(self, lefts: list[Any], rights: list[Any], tolerance: Any) -> Iterator[tuple[Any, Any]]:
        """Each left value that agrees with no right one, and a right one to show beside it."""
        exact = set(map(identity, rights))
        is_numeric = self.at_most or self.tolerance is not None
        numbers = sorted(right for right in rights if right is not None) if is_numeric else []
        for key, left in {identity(left): left for left in lefts}.items():
            if key in exact:
                continue
            place = bisect(numbers, left) if left is not None else None
            neighbours = [] if place is None else numbers[max(place - 1, 0) : place + 1]
            if not any((self.at_most and left <= right) or near(left, right, tolerance) for right in neighbours):
                yield left, (neighbours or rights)[0]


class Reconcile(NodeType):
    """Pairs the items of two lists by key and compares them, such as what was billed with what was ordered."""

    type_name = "reconcile"
    loop_advice = "It compares whole lists: put it before or after the Loop."

    left: Source = Field(description="The array that is checked, such as the invoice's lines.")
    right: Source = Field(description="The array that it is checked against, such as the order's lines.")
    key: ItemKey = Field(description="What pairs two items. It reads `item`.")
    compare: list[Comparison] = Field([], description="The fields in which a pair must agree.")
    summed: list[str] = Field([], alias="sum", description="Fields to add up over the items with one key.")
    severity: Severity = Field("error", description="An error fails the step; a warning does not.")

    def inspect(self, node: "GraphNode", plan: "Plan", report: "Report") -> None:
        compared = {comparison.field for comparison in self.compare}
        for field in (field for field in self.summed if field not in compared):
            detail = f"{shorten(field)} is added up, but never compared. List it under `compare` too."
            report.warn("sum_not_compared", detail, node.name)

    def run(self, frame: Frame) -> Outcome:
        pairs, only_left, only_right = self._pair(self._rows("left", frame), self._rows("right", frame))
        tolerances = [each.tolerance.value(frame.scope) if each.tolerance else 0 for each in self.compare]
        try:
            mismatches = [mismatch for pair in pairs for mismatch in self._compare(*pair, tolerances)]
        except ArithmeticError as error:
            raise ExpressionError(explain(error)) from None
        count = len(mismatches) + len(only_left)
        payload = {
            "matched": not count,
            "mismatches": mismatches,
            "onlyLeft": [row.item for row in only_left],
            "onlyRight": [row.item for row in only_right],
        }
        measure(payload.values())
        remarks = chain(map(_differs, mismatches), map(_is_unpaired, only_left))
        findings = [frame.finding(self.severity, *remark) for remark in islice(remarks, _MAX_FINDINGS)]
        if count > _MAX_FINDINGS:
            findings.append(frame.finding(self.severity, f"The payload lists {count - _MAX_FINDINGS:,} more."))
        if not count or self.severity == "warning":
            return Outcome(payload, findings=findings)
        message = findings[0]["message"] + (f" (and {count - 1:,} more)" if count > 1 else "")
        return frame.failed("reconcile_failed", message, payload=payload, findings=findings)

    def _rows(self, side: str, frame: Frame) -> list[Row]:
        items = getattr(self, side).array(frame.scope)
        keys = for_each(items, frame.scope, self.key.value, side)
        return [Row(side, index, key, item) for index, (key, item) in enumerate(zip(keys, items, strict=True))]

    def _pair(
        self, lefts: list[Row], rights: list[Row]
    ) -> tuple[list[tuple[list[Row], list[Row]]], list[Row], list[Row]]:
        ours, theirs = self._groups(lefts), self._groups(rights)
        pairs = [(rows, theirs[key]) for key, rows in ours.items() if key in theirs]
        paired = {(row.side, row.position) for pair in pairs for rows in pair for row in rows}
        only_left, only_right = ([r for r in rows if (r.side, r.position) not in paired] for rows in (lefts, rights))
        return pairs, only_left, only_right

    def _groups(self, rows: list[Row]) -> dict[Any, list[Row]]:
        """With `sum`, the rows of one key stand together. Without, its nth on the left meets its nth on the right."""
        groups: dict[Any, list[Row]] = defaultdict(list)
        seen: dict[Any, int] = defaultdict(int)
        for row in rows:
            if row.key is not None:
                key = comparable(row.key)
                seen[key] += not self.summed
                groups[key, seen[key]].append(row)
        return groups

    def _compare(self, lefts: list[Row], rights: list[Row], tolerances: list[Any]) -> Iterator[dict[str, Any]]:
        for comparison, tolerance in zip(self.compare, tolerances, strict=True):
            ours, theirs = (self._values(comparison, rows) for rows in (lefts, rights))
            for left, right in comparison.differences(ours, theirs, tolerance):
                yield {"key": lefts[0].key, "field": comparison.field, "left": left, "right": right}

    def _values(self, comparison: Comparison, rows: list[Row]) -> list[Any]:
        """A field that is not added up is compared for every row, so that a second line cannot hide its price."""
        if comparison.field in self.summed:
            return [reduce(CALCULATIONS["+"], (row.field(comparison.field, "sum") for row in rows))]
        return comparison.values(rows)


def _differs(mismatch: dict[str, Any]) -> tuple[str, str]:
    left, right = mismatch["left"], mismatch["right"]
    show = as_text if type(left) in NUMBER_TYPES and type(right) in NUMBER_TYPES else describe
    sides = f"{show(left)} on the left, but {show(right)} on the right"
    return f"For the key {shorten(as_text(mismatch['key']))}, {mismatch['field']} is {sides}", mismatch["field"]


def _is_unpaired(row: Row) -> tuple[str, None]:
    if row.key is None:
        return f"left[{row.position}] has no key, so nothing on the right matches it", None
    return f"Nothing on the right matches left[{row.position}], with the key {shorten(as_text(row.key))}", None
