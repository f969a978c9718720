"""Works out which parts of a review's value may be edited: only those that later nodes read from its payload.

An edit to any other part would be ignored, while the reviewer believes that it took effect.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Self

from common.exceptions import Fault, Refusal
from common.values.codec import shorten
from loops.contract.graph import GraphNode, Plan, overlap
from loops.expressions.compiler import Path
from loops.expressions.operators import equal
from loops.nodes.validation import Validation

_MAX_FAULTS = 20


@dataclass(frozen=True)
class EditableFields:
    """The parts of a review's value that a reviewer may change."""

    # Paths within the value, each including everything below it. The empty path is the whole value.
    paths: frozenset[Path]

    @classmethod
    def of(cls, review: GraphNode, plan: Plan) -> Self:
        """Find the editable fields of a review node. Paths inside another editable path are left out."""
        used = set(_used_paths(review, plan))
        return cls(frozenset(path for path in used if not any(path[:end] in used for end in range(len(path)))))

    def allow(self, path: Path) -> bool:
        return any(path[: len(used)] == used for used in self.paths)

    def names(self) -> list[str] | None:
        """List the fields as they are written in expressions. Return None if the whole value is editable."""
        return None if self.allow(()) else sorted(map(field_name, self.paths))

    def refuse_other_edits(self, before: Any, after: Any) -> None:
        """Raise a Refusal if the two values differ outside the editable fields."""
        ignored = [field_name(path) for path in changed_paths(before, after) if not self.allow(path)]
        if not ignored:
            return
        names = self.names()
        advice = f"Only these can be edited: {shorten(', '.join(names), 300)}." if names else "Nothing can be edited."
        faults: list[Fault] = [
            {
                "code": "edit_ignored",
                "detail": f"The pipeline would ignore a change to {shorten(name) or 'the value'}. {advice}",
                "field": name,
            }
            for name in ignored[:_MAX_FAULTS]
        ]
        raise Refusal.of(faults)


ALL_FIELDS, NO_FIELDS = EditableFields(frozenset({()})), EditableFields(frozenset())


def _used_paths(review: GraphNode, plan: Plan) -> Iterator[Path]:
    """Yield the paths within the review's payload that the pipeline uses."""
    if plan.result == review.name:
        yield ()
    # Nodes that run only after a failure just report it, so their reads do not make a field editable.
    for node in (each for each in plan.nodes.values() if review.only_after_failure or not each.only_after_failure):
        if review.name in node.unnamed_inputs:
            yield ()
        # An edit that only a validation reads would pass the check, and leave the unchecked original to be stored.
        in_config = [] if isinstance(node.action, Validation) else node.expressions
        for expression in (*in_config, *(condition for condition, _ in node.branches)):
            for lookup in expression.lookups:
                if overlap(lookup.path, (review.name, "payload")):
                    yield tuple(takewhile(_is_fixed, lookup.path[2:]))


def _is_fixed(part: str | int) -> bool:
    """Return False for a negative index, which may refer to any element."""
    return not (isinstance(part, int) and part < 0)


def changed_paths(before: Any, after: Any, path: Path = ()) -> Iterator[Path]:
    """Yield the innermost places where two values differ. An array whose length changed differs as a whole."""
    if equal(before, after):
        return
    kinds = {type(before), type(after)}
    if dict in kinds and kinds <= {dict, type(None)}:
        # A missing field counts as null, as it does for a reviewer who fills in an empty cell.
        old, new = before or {}, after or {}
        for name in old | new:
            yield from changed_paths(old.get(name), new.get(name), (*path, name))
    elif kinds == {list} and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from changed_paths(*pair, (*path, index))
    else:
        yield path


def field_name(path: Path) -> str:
    """Write a path as an expression does, such as `lines[0].price`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")
