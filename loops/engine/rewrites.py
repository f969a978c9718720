"""A step that wrote after a failure may be reached again after a retry. Whatever its data, it never writes twice.

To write only what differs would not do: a value that comes from a Store, such as a balance, differs each time.
"""

from typing import NamedTuple

from loops.definitions.graph import GraphNode
from loops.engine.frame import Frame, path_text
from loops.engine.outcome import Outcome
from loops.models import Run
from stores.writes import count_written, steps_that_wrote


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
        warn(outcome, frame)


def recalled(outcome: Outcome, frame: Frame, may_differ: set[str]) -> Outcome:
    """For a step that is not even run again."""
    others = may_differ - {frame.node.name}
    if _earlier(frame.run).is_corrected or any(node.reads & others for node in frame.node.with_body()):
        warn(outcome, frame)
    return outcome


def has_handled_lines(run: Run, node: GraphNode) -> bool:
    """Stored them or handed them on, also by an `always` edge. Corrected lines would be left out, or count twice."""
    usual = [member for member in node.with_body() if not member.only_after_failure]
    starters = [member.name for member in usual if member.action.starts_runs]
    has_stored = run.committed and count_written(run.id, [member.name for member in usual])
    return bool(has_stored) or run.steps.filter(node__in=starters, acted=True).exists()


def warn(outcome: Outcome, frame: Frame, act: str = "wrote") -> None:
    message = (
        f"{frame.node.name} {act} before the retry, and does not do so again."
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
