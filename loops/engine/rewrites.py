"""A step that has written after a failure may run again after a retry. It repeats no write."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec

from loops.engine.frame import Frame, path_text
from loops.expressions.operators import identity
from loops.models import Event, Run
from stores.models import Batch, Entry
from stores.writes import Write


class _Earlier:
    """What a run had written before its last retry."""

    def __init__(self, run: Run) -> None:
        self.retries = run.events.filter(kind=Event.Kind.RETRIED).count() if run.attempt > 1 else 0
        self._batches: dict[str, list[Batch]] = defaultdict(list)
        if self.retries:
            for batch in Batch.objects.filter(run=run.id, retries__lt=self.retries).order_by("first_position"):
                self._batches[batch.node].append(batch)
        self.steps = {(node, batch.path) for node, batches in self._batches.items() for batch in batches}
        self._contents: dict[str, set[Any]] = {}

    def all_of(self, node: str) -> set[Any]:
        if node not in self._contents:
            self._contents[node] = set().union(*map(_contents_of, self._batches[node]))
        return self._contents[node]

    def last_of(self, node: str) -> set[Any]:
        return _contents_of(self._batches[node][-1])


def new_writes(writes: Sequence[Write], frame: Frame) -> Sequence[Write]:
    """Of the running step's writes, those to commit."""
    node, run = frame.node, frame.run
    # Those of a Repeat have passed here with their own steps.
    if node.action.body_handles_failures:
        return writes
    if "earlier writes" not in run.cache:
        run.cache["earlier writes"] = _Earlier(run)
    earlier, step = run.cache["earlier writes"], (node.name, path_text(frame.path))
    if node.only_after_failure:
        # In any pass: a correction may have moved the item that failed.
        known = earlier.all_of(node.name)
    elif step not in earlier.steps:
        if not frame.has_failed:
            return writes
        known = set()
    elif node.parent or node.action.is_container:
        # It has the same data, because a correction that would reach it is refused.
        return ()
    else:
        # The newest entry must be the corrected one, even where that brings back an older value.
        known = earlier.last_of(node.name)
    origin = (*step, earlier.retries)
    return [msgspec.structs.replace(each, step=origin) for each in writes if not known or _content(each) not in known]


def _contents_of(batch: Batch) -> set[Any]:
    entries = Entry.objects.filter(store=batch.store_id, position__range=(batch.first_position, batch.last_position))
    return set(map(_content, entries))


def _content(entry: Entry | Write) -> Any:
    return entry.store_id, entry.key, identity(entry.value)
