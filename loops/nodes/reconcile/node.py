from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from itertools import chain, islice, product
from typing import TYPE_CHECKING, Any

from pydantic import Field

from common.values.arithmetic import NUMBER_TYPES, explain
from common.values.codec import as_text, describe, shorten
from loops.contract.fields import FieldPath, Key, Source
from loops.contract.frame import Frame
from loops.contract.node_type import NodeType
from loops.contract.outcome import Outcome
from loops.expressions.compiler import Scope
from loops.expressions.errors import ExpressionError, NullInKey
from loops.expressions.operators import CALCULATIONS
from loops.expressions.sizes import measure
from loops.nodes.items import comparable, for_each
from loops.nodes.reconcile.comparison import Comparison, Pair, Row
from loops.nodes.validation import Severity

if TYPE_CHECKING:
    from loops.contract.graph import GraphNode, Plan
    from loops.contract.report import Report

_MAX_FINDINGS = 1_000


class ItemKey(Key):
    extra_names = frozenset({"item"})

    def value(self, scope: Scope) -> Any:
        """None for a key with null among its parts, which is equal to no other."""
        try:
            key = self.evaluate(scope)
        except NullInKey:
            return None
        return None if type(key) is list and None in key else key


# With its tolerance as it is in this run.
Rule = tuple[Comparison, Any]
Mismatch = dict[str, Any]


class Reconcile(NodeType):
    """Pairs the items of two lists by key and compares them, such as what was billed with what was ordered."""

    type_name = "reconcile"
    is_check = True
    loop_advice = "It compares whole lists: put it before or after the Loop."

    left: Source = Field(description="The array that is checked, such as the invoice's lines.")
    right: Source = Field(description="The array that it is checked against, such as the order's lines.")
    key: ItemKey = Field(description="What pairs two items. It reads `item`.")
    compare: list[Comparison] = Field([], description="The fields in which a pair must agree.")
    summed: list[FieldPath] = Field([], alias="sum", description="Fields to add up over the items with one key.")
    severity: Severity = Field("error", description="An error fails the step; a warning does not.")

    def inspect(self, node: "GraphNode", plan: "Plan", report: "Report") -> None:
        compared = {comparison.field for comparison in self.compare}
        for field in (field for field in self.summed if field not in compared):
            detail = f"{shorten(field)} is added up, but never compared. List it under `compare` too."
            report.warn("sum_not_compared", detail, node.name)

    def error_rules(self) -> list[str]:
        return ["the match of the two lists"] if self.severity == "error" else []

    def run(self, frame: Frame) -> Outcome:
        pairs, only_left, only_right = self._pair(self._rows("left", frame), self._rows("right", frame))
        rules = [(each, each.tolerance.value(frame.scope) if each.tolerance else 0) for each in self.compare]
        try:
            mismatches = [mismatch for pair in pairs for mismatch in self._compare(pair, rules)]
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

    def _pair(self, lefts: list[Row], rights: list[Row]) -> tuple[list[Pair], list[Row], list[Row]]:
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

    def _compare(self, pair: Pair, rules: list[Rule]) -> list[Mismatch]:
        return list(self._differences(pair, rules)) or list(self._excesses(pair, rules))

    def _differences(self, pair: Pair, rules: list[Rule]) -> Iterator[Mismatch]:
        for comparison, tolerance in rules:
            ours, theirs = (self._values(comparison, rows) for rows in pair)
            for left, right in comparison.differences(ours, theirs, tolerance):
                yield {"key": pair[0][0].key, "field": comparison.field, "left": left, "right": right}

    def _excesses(self, pair: Pair, rules: list[Rule]) -> Iterator[Mismatch]:
        """Of 9 ordered at one price and 1 at another, 10 cannot be billed at the dearer."""
        if len(pair[1]) == 1:
            return
        for (price, price_tolerance), (quantity, tolerance) in product(rules, rules):
            if quantity.field in self.summed and price.field not in self.summed:
                for value, left, right in price.shares(pair, price_tolerance, quantity.field):
                    is_within = min(right, 0) <= left <= max(right, 0)
                    if not is_within and list(quantity.differences([left], [right], tolerance)):
                        sides = {"left": left, "right": right, "where": {"field": price.field, "value": value}}
                        yield {"key": pair[0][0].key, "field": quantity.field, **sides}

    def _values(self, comparison: Comparison, rows: list[Row]) -> list[Any]:
        """A field that is not added up is compared for every row, so that a second line cannot hide its price."""
        if comparison.field in self.summed:
            return [reduce(CALCULATIONS["+"], (row.field(comparison.field, "sum") for row in rows))]
        return comparison.values(rows)


def _differs(mismatch: Mismatch) -> tuple[str, str]:
    left, right = mismatch["left"], mismatch["right"]
    show = as_text if type(left) in NUMBER_TYPES and type(right) in NUMBER_TYPES else describe
    sides = f"{show(left)} on the left, but {show(right)} on the right"
    if where := mismatch.get("where"):
        sides += f", where {where['field']} is {shorten(as_text(where['value']))}"
    return f"For the key {shorten(as_text(mismatch['key']))}, {mismatch['field']} is {sides}", mismatch["field"]


def _is_unpaired(row: Row) -> tuple[str, None]:
    if row.key is None:
        return f"left[{row.position}] has no key, so nothing on the right matches it", None
    return f"Nothing on the right matches left[{row.position}], with the key {shorten(as_text(row.key))}", None
