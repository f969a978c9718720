"""Which earlier reads must still hold when a step acts."""

from collections.abc import Iterable
from datetime import datetime

from loops.contract.graph import GraphNode
from loops.engine import stale
from loops.engine.entry import Entry
from loops.engine.history import History
from stores.reads import Changes


def guards_of(node: GraphNode, writes: bool, history: History) -> list[Entry]:
    """Select the walked steps whose reads must be current before this node writes, or else calls or sends.

    - A write checks every read upstream of it. So does a call or a message before it, or a payment could go out whose
      booking is then refused.
    - Any of them checks the reads on other branches too, since a failed check stops the whole run. But not a read
      that has done its job: see `Flow.settled_by`.
    - A step that only reports a failure calls and sends without any check.
    """
    readers = [entry for entry in history.walked if entry.reads]
    if not readers:
        return []
    writers = {entry.node.name for entry in history.walked if history.has_written(entry)}
    if (running := history.begun.get(node.name)) and history.has_written(running):
        writers.add(node.name)
    upstream = node.flow.upstream if writes else ()
    if node.only_after_failure:
        return [entry for entry in readers if entry.node.name in upstream]
    needed = node.flow.upstream_of_later_writes.union(upstream)
    return [entry for entry in readers if entry.node.name in needed or writers.isdisjoint(entry.node.flow.settled_by)]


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
