"""Finds the step and the line that wrote an entry."""

from collections.abc import Iterator
from typing import Any

from loops.definitions.graph import GraphNode
from loops.definitions.publishing import plan_of
from loops.engine.frame import parse_path
from loops.engine.outcome import COMPLETED
from loops.models import Run
from loops.nodes.repeat.rows import Rows
from loops.runs.levels import level_of
from stores.models import Batch, Entry

Source = tuple[str, tuple[int, ...]]


def source_of(entry: Entry, batch: Batch, run: Run) -> Source:
    """The node, and its pass of each container."""
    node, path = plan_of(run.version_id).nodes[batch.node], parse_path(batch.path)
    if entry.item_index is None or not node.action.is_container:
        return node.name, path
    if not any(inner.action.is_container for inner in node.body.nodes):
        return node.name, (*path, entry.item_index)
    # A Repeat that commits as one step gives its entries only their innermost index, so the passes are searched.
    span = (batch.first_position, batch.last_position)
    alike = batch.store.entries.filter(position__range=span, key=entry.key, item_index=entry.item_index)
    positions = list(alike.order_by("position").values_list("position", flat=True))
    found = list(_writers(entry, run, node, path))
    # Where passes were not kept or entries are pruned, the two do not pair up, and any line would be a guess.
    return found[positions.index(entry.position)] if len(found) == len(positions) else (node.name, path)


def _writers(entry: Entry, run: Run, container: GraphNode, path: tuple[int, ...]) -> Iterator[Source]:
    """In the order in which they wrote."""
    level = level_of(run, container, path)
    indexes = (
        sorted(Rows(run, container, path).indexes_with_steps())
        if container.type == "repeat"
        else [entry.item_index or 0]
    )
    for index in indexes:
        if level.status(index) != COMPLETED:
            continue
        for at, node in enumerate(container.body.nodes):
            if node.action.is_container:
                yield from _writers(entry, run, node, (*path, index))
            elif index == entry.item_index and node.action.store_written() == entry.store.slug:
                steps = (level.get(index) or {}).get("steps")
                if steps and _wrote(steps[at], entry.key):
                    yield container.name, (*path, index)


def _wrote(step: dict[str, Any], key: str) -> bool:
    return step["status"] == COMPLETED and step["payload"]["key"] == key and not step["metadata"].get("skipped")
