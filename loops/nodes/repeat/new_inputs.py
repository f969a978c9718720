"""Decides how a running Repeat takes in a step before it that has a new result, because a Store has changed.

The exact way stops the Repeat and evaluates all its ended passes again. To do that for every change of a busy Store
would take quadratic time, and the Repeat might never get on. So it is done while few passes have ended, and each time
their number has doubled. In between, only the passes to come get the new values, and the others are checked later.
"""

from loops.contract.frame import Frame
from loops.contract.outcome import FINDINGS
from loops.nodes.repeat.passes import Passes

_FEW_PASSES = 16


def hand_to_passes(passes: Passes, frame: Frame) -> bool:
    """Give the passes to come the values in `frame`. Returns False if the Repeat must stop and be rechecked instead."""
    done_at_last_recheck = frame.run.cache.setdefault("passes at last recheck", {})
    place, done = (passes.frame.node.name, frame.path), passes.done
    last = done_at_last_recheck.get(place, -1)
    is_due = done > last and (done <= _FEW_PASSES or done >= 2 * last)
    if is_due or not _can_go_on(passes.frame, frame):
        done_at_last_recheck[place] = done
        return False
    passes.take_inputs(frame)
    return True


def _can_go_on(old: Frame, new: Frame) -> bool:
    """Whether the Repeat has the same items as before, and its shared variables start from the same values."""
    node = old.node
    return (
        FINDINGS not in node.flow.inputs
        and all(old.scope.get(name) == new.scope.get(name) for name in node.reads_at_start - {"run"})
        and all(old.scope["vars"].get(name) == new.scope["vars"].get(name) for name in node.variables_set)
    )
