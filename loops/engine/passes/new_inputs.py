"""Decides how running passes take in a step before their container that has a new result, because a Store has changed.

The exact way stops the container and evaluates all its ended passes again. Doing that for every change of a busy Store
would take quadratic time, and the container might never finish. So it is done while few passes have ended, and each
time their number has doubled. In between, only the coming passes get the new values, and the others are checked later.
"""

from loops.contract.context import RunContext, per_attempt
from loops.contract.frame import Frame
from loops.contract.outcome import FINDINGS, PassPath
from loops.engine.guards import WalkAgain
from loops.engine.journal import Journal
from loops.engine.passes.runner import PassRunner

_FEW_PASSES = 16


@per_attempt
def _passes_at_last_recheck(context: RunContext) -> dict[tuple[str, PassPath], int]:
    return {}


def refresh_inputs(runner: PassRunner) -> bool:
    """Evaluate the steps before the container again, and tell whether that has given its passes new inputs.

    If the passes must stop instead, raise `WalkAgain` for the walk that the container is in.
    """
    journal = Journal.of(runner.frame)
    step, frame = journal.known.begun[runner.node.name], journal.refresh()
    if frame is None or step.has_stale_reads:
        raise WalkAgain(journal.guard)
    if not step.is_outdated:
        return False
    at_last_recheck, place = _passes_at_last_recheck(frame.context), (runner.node.name, frame.path)
    done, last = runner.done, at_last_recheck.get(place, -1)
    is_due = done > last and (done <= _FEW_PASSES or done >= 2 * last)
    if is_due or not _has_same_start(runner.frame, frame):
        at_last_recheck[place] = done
        raise WalkAgain(journal.guard)
    runner.take_inputs(frame)
    return True


def _has_same_start(old: Frame, new: Frame) -> bool:
    """Tell whether the container has the same items as before, and its shared variables the same first values."""
    node = old.node
    return (
        FINDINGS not in node.flow.inputs
        and all(old.scope.get(name) == new.scope.get(name) for name in node.reads_at_start - {"run"})
        and all(old.scope["vars"].get(name) == new.scope["vars"].get(name) for name in node.variables_set)
    )
