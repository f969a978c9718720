"""What becomes of an approved value that holds Store data, when that data changes before the run commits.

The decision stands, and what the run stores or sends stays as it was approved. But checks must see today's data.
"""

from copy import deepcopy
from functools import cache, partial
from itertools import takewhile
from typing import Any

from loops.definitions.flow import overlap, uses_of
from loops.definitions.graph import GraphNode, Plan, Use
from loops.engine import stale
from loops.engine.frame import Frame
from loops.expressions.compiler import Path
from loops.models import Review
from loops.nodes.review.edits import changed_paths, field_name


def refreshed(review: Review, current: Any, frame: Frame) -> Any:
    """Give the approved value, with the fields that nothing stores or sends as they are in `current`."""
    node, plan = frame.node, frame.plan
    edited = list(changed_paths(review.original_value, review.value))
    uses_at = cache(partial(uses_of, plan=plan))
    # In a list, so that the whole value can be replaced like any of its parts.
    root = [deepcopy(review.value)]
    for path in changed_paths(review.original_value, current):
        if any(overlap(path, edit) for edit in edited):
            continue
        # All elements of an array go the same ways.
        uses = uses_at((node.name, "payload", *takewhile(lambda part: isinstance(part, str), path)))
        if not any(use.acts for use in uses):
            _copy([current], root, (0, *path))
        elif any(use.decides or _writes_back(use, node, plan) for use in uses):
            consequence = f"would now show another {field_name(path) or 'value'} than was approved"
            raise stale.failure(frame.run, node, frame.path, consequence, "Retry the run to have it reviewed again.")
    return root[0]


def _writes_back(use: Use, review: GraphNode, plan: Plan) -> bool:
    """Whether it writes a Store's own data back to it by way of the review, as a new balance does."""
    written = use.node.action.store_written()
    readers = (node for node in plan.nodes.values() if written and node.action.store_read() == written)
    return any(any(each.node is review for each in reader.flow.uses) for reader in readers)


def _copy(source: Any, target: Any, path: Path) -> None:
    """Copy one place. Either side may have null where the other has an object."""
    for part in path[:-1]:
        if _member(target, part) is None:
            target[part] = {}
        source, target = _member(source, part), target[part]
    target[path[-1]] = _member(source, path[-1])


def _member(holder: Any, part: str | int) -> Any:
    return holder[part] if isinstance(part, int) else (holder or {}).get(part)
