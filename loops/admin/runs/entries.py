"""Finds the step and the line that wrote an entry."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, cast

from django.db.models import Count, Q

from loops.contract.frame import parse_path
from loops.contract.graph import GraphNode
from loops.contract.outcome import COMPLETED
from loops.definitions.publishing import plan_of
from loops.engine.records.rows import KEPT_PASSES
from loops.models import Pass, Run
from loops.runs.pass_history import PassHistory
from loops.runs.wording import noun
from stores.keys import stored_form
from stores.models import Batch, Entry, Store

Source = tuple[str, tuple[int, ...]]


def add_origins(store: Store, entries: list[Any]) -> None:
    """Set `has_run` on each entry whose run is still kept, and `line` where its line in the whole list is certain."""
    by_run = defaultdict(list)
    for entry in entries:
        by_run[entry.run].append(entry)
    versions = dict(Run.objects.filter(pk__in=by_run.keys() - {None}).values_list("pk", "version"))
    spans = Q(pk__in=[])
    for run in versions:
        positions = [entry.position for entry in by_run[run]]
        spans |= Q(run=run, first_position__lte=max(positions), last_position__gte=min(positions))
    batches = list(store.batches.filter(spans))
    held = Pass.objects.filter(run__in={batch.run for batch in batches if not batch.path}, path="")
    passes = {(run, node): count for run, node, count in held.values_list("run", "node").annotate(Count("pk"))}
    for batch in batches:
        node = plan_of(versions[batch.run]).nodes[batch.node]
        for entry in by_run[batch.run]:
            if batch.first_position <= entry.position <= batch.last_position:
                entry.has_run, entry.line = (
                    True,
                    _line(entry, batch, node, store, passes.get((batch.run, node.name), 0)),
                )


def _line(entry: Entry, batch: Batch, node: GraphNode, store: Store, passes: int) -> int | None:
    writers = [each for each in node.with_body() if each.store_written == store.slug]
    parents = {writer.parent for writer in writers}
    if entry.item_index is None or len(parents) != 1 or not (inner := parents.pop()) or noun(inner) != "line":
        return None
    if (outer := inner.parent) is None:
        return entry.item_index + 1
    source, size = cast(Any, inner.action).source.source, cast(Any, outer.action).batch_size
    takes_the_batch = "".join(str(source).split()) == f"{{{{{outer.name}.payload.item}}}}"
    if outer.parent or not takes_the_batch or not size or type(size := size.source) is not int:
        return None
    if batch.path:
        return parse_path(batch.path)[0] * size + entry.item_index + 1
    # Entries that committed together do not record their pass. Their order shows it, unless a batch's worth is missing.
    before, count = entry.position - batch.first_position, batch.last_position - batch.first_position + 1
    is_certain = len(writers) == 1 and 0 < passes < KEPT_PASSES and count > (passes - 1) * size
    return before + (entry.item_index - before) % size + 1 if is_certain else None


def source_of(entry: Entry, batch: Batch, run: Run) -> Source:
    """Return the node that wrote the entry, and the index of its pass in each container."""
    node, path = plan_of(run.version_id).nodes[batch.node], parse_path(batch.path)
    if entry.item_index is None or not node.is_container:
        return node.name, path
    if not any(inner.is_container for inner in node.body.nodes):
        return node.name, (*path, entry.item_index)
    # A Repeat that commits as one step gives its entries only their innermost index, so the passes are searched.
    span = (batch.first_position, batch.last_position)
    alike = batch.store.entries.filter(position__range=span, key=entry.key, item_index=entry.item_index)
    positions = list(alike.order_by("position").values_list("position", flat=True))
    found = list(_writers(entry, run, node, path))
    # Where passes were not kept or entries are pruned, the two do not pair up, and any line would be a guess.
    return found[positions.index(entry.position)] if len(found) == len(positions) else (node.name, path)


def _writers(entry: Entry, run: Run, container: GraphNode, path: tuple[int, ...]) -> Iterator[Source]:
    """Yield the passes that wrote this entry's key at its item index, in the order in which they wrote."""
    passes = PassHistory(run, container, path)
    for index in passes.kept_indexes():
        if passes.status(index) != COMPLETED:
            continue
        for at, node in enumerate(container.body.nodes):
            if node.is_container:
                yield from _writers(entry, run, node, (*path, index))
            elif index == entry.item_index and node.store_written == entry.store.slug:
                steps = (passes.get(index) or {}).get("steps")
                if steps and _wrote(steps[at], entry.key):
                    yield container.name, (*path, index)


def _wrote(step: dict[str, Any], key: str) -> bool:
    has_written = step["status"] == COMPLETED and not step["metadata"].get("skipped")
    return has_written and stored_form(step["payload"]["key"]) == key
