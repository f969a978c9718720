"""A step that wrote after a failure may be reached again after a retry. Whatever its data, it never writes twice.

To write only what differs would not do: a value that comes from a Store, such as a balance, differs each time.
"""

from typing import NamedTuple

from loops.engine.frame import Frame, path_text
from loops.engine.outcome import Outcome
from loops.models import Run
from stores.writes import steps_that_wrote


class _Earlier(NamedTuple):
    # By node and path. Their rows may not have been kept.
    writers: set[tuple[str, str]]
    is_corrected: bool


def withhold(outcome: Outcome, frame: Frame) -> None:
    """Takes a step's writes away if it has written before."""
    # Those of a Repeat have passed here with their own steps.
    is_own = not frame.node.action.body_handles_failures
    if is_own and (frame.node.name, path_text(frame.path)) in _earlier(frame.run).writers:
        outcome.writes = ()
        _warn(outcome, frame)


def recalled(outcome: Outcome, frame: Frame) -> Outcome:
    """For a step that is not even run again."""
    if _earlier(frame.run).is_corrected:
        _warn(outcome, frame)
    return outcome


def _warn(outcome: Outcome, frame: Frame) -> None:
    message = (
        f"{frame.node.name} wrote before the retry, and does not write again."
        " If its data has changed since, revert the run and upload the document again."
    )
    if (warning := frame.finding("warning", message)) not in outcome.findings:
        outcome.findings = [*outcome.findings, warning]


def _earlier(run: Run) -> _Earlier:
    if "earlier writes" not in run.cache:
        retry = run.retries().last() if run.attempt > 1 else None
        earlier = _Earlier(steps_that_wrote(run.id), bool(retry.corrections)) if retry else _Earlier(set(), False)
        run.cache["earlier writes"] = earlier
    return run.cache["earlier writes"]
