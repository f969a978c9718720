"""Which earlier reads must still hold when a step acts."""

from collections.abc import Iterable
from datetime import datetime

from loops.definitions.graph import GraphNode
from loops.engine import stale
from loops.engine.entry import Entry
from loops.engine.history import History
from stores.reads import Changes


def guards_of(node: GraphNode, writes: bool, history: History) -> list[Entry]:
    """Select the walked steps whose reads must be current before this node writes, or else calls or sends.

    A write needs every read upstream of it. Anything needs the reads that no committed write rests on yet, on any
    branch: they serve checks, and a failed check stops the whole run. The other reads do not hold up a call or a
    message, which reports what was stored. A report of a failure waits for no read at all.
    """
    readers = [entry for entry in history.walked if entry.reads]
    if not readers:
        return []
    writers = {entry.node.name for entry in history.walked if history.has_written(entry)}
    if (running := history.begun.get(node.name)) and history.has_written(running):
        writers.add(node.name)
    return [
        entry
        for entry in readers
        if (writes and entry.node.name in node.flow.upstream)
        or (not node.only_after_failure and writers.isdisjoint(entry.node.flow.writers_using_it))
    ]


def mark_stale(guards: Iterable[Entry], changes: Changes, now: datetime, history: History, ignores_own: bool) -> bool:
    """Mark the steps that read a key which has changed. Returns whether there are any."""
    run, found = history.run, False
    for entry in guards:
        changed = entry.reads.touched_by(changes.since(entry.reads, run.id if ignores_own else None))
        if changed or entry.reads.has_expired(now):
            stale.note_cause(run, history.plan, entry.node, changed)
            entry.has_stale_reads = found = True
        else:
            entry.reads.confirm(changes.revisions)
    return found
