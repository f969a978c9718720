"""What runs after a failure may run again after a retry, on the same data or on other. It repeats no write."""

from collections.abc import Sequence

import msgspec

from loops.engine.frame import Frame, path_text
from loops.models import Event, Run
from stores.values.codec import fingerprint
from stores.writes import Write, fingerprints_written


def new_writes(writes: Sequence[Write], frame: Frame) -> Sequence[Write]:
    """Of the running step's writes, those to commit. Their content becomes part of their origin where it may recur."""
    # Those of a Repeat have passed here with their own steps.
    if frame.node.action.body_handles_failures:
        return writes
    step = frame.node.name, path_text(frame.path)
    earlier = _written_before(frame.run).get(step)
    if not (earlier or frame.has_failed):
        return writes
    content = fingerprint([(write.store_id, write.key, write.value) for write in writes])
    # A step that has written in the usual course has no fingerprint, and never writes again.
    if earlier and (content in earlier or "" in earlier):
        return ()
    return [msgspec.structs.replace(write, step=(*step, content)) for write in writes]


def _written_before(run: Run) -> dict[tuple[str, str], set[str]]:
    if "written before" not in run.cache:
        is_retried = run.attempt > 1 and run.events.filter(kind=Event.Kind.RETRIED).exists()
        run.cache["written before"] = fingerprints_written(run.id) if is_retried else {}
    return run.cache["written before"]
