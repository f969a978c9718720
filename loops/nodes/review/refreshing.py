"""What becomes of an approved value that holds Store data, when that data changes before the run commits.

The decision stands, and what the run stores or sends stays as it was approved. But checks must see today's data.
"""

from copy import deepcopy
from functools import cache, partial
from typing import Any

from loops.definitions.flow import uses_of
from loops.definitions.graph import GraphNode, Plan, Use
from loops.engine import stale
from loops.engine.frame import Frame
from loops.engine.outcome import RunFailure
from loops.expressions.compiler import Path
from loops.models import Review
from loops.nodes.review.edits import changed_paths, field_name


def refreshed(review: Review, current: Any, frame: Frame) -> Any:
    """Give the approved value, with the fields that nothing stores or sends as they are in `current`."""
    node, plan = frame.node, frame.plan
    edited = set(changed_paths(review.original_value, review.value))
    around_edits = {edit[:end] for edit in edited for end in range(len(edit) + 1)}
    uses_at = cache(partial(uses_of, plan=plan))
    # In a list, so that the whole value can be replaced like any of its parts.
    root = [deepcopy(review.value)]
    for path in changed_paths(review.original_value, current):
        if path in edited:
            continue
        # All elements of an array go the same ways.
        uses = uses_at((node.name, "payload", *(part if isinstance(part, str) else 0 for part in path)))
        # After a line was added or removed, for example, its place in the approved value is not known.
        is_moved = path in around_edits or any(path[:end] in edited for end in range(len(path)))
        if not (is_moved or any(use.acts for use in uses)):
            _copy([current], root, (0, *path))
        elif any(use.decides or _writes_back(use, node, plan) for use in uses):
            message = (
                f"{stale.cause_for(frame.run, node)} So {field_name(path) or 'the value'} is no longer what was"
                f" approved in {node.name}. Retry the run to have it reviewed again."
            )
            raise RunFailure(stale.STALE_READ, message, node.name)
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
