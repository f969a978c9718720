"""A step that acted after a failure may be reached again after a retry. Whatever its data, it never writes twice.

To write only what differs would not do: a value that comes from a Store, such as a balance, differs each time.
"""

from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import Q

from loops.contract.frame import Frame, path_text
from loops.contract.graph import GraphNode, Plan
from loops.contract.outcome import COMPLETED, FAILED, Outcome
from loops.models import Run, Step
from stores.writes import count_written, steps_that_wrote


class _Earlier(NamedTuple):
    # By node and path. Their rows may not have been kept.
    writers: set[tuple[str, str]]
    is_corrected: bool
    # The nodes that failed or ran after a failure, and so may end otherwise now.
    marked: set[str]


class ReplacedSteps:
    """What the steps that a retry has replaced mean for the walk that follows."""

    def __init__(self, run: Run, plan: Plan, steps: Iterable[Step]) -> None:
        # Steps of a failure branch that have written. They are recalled if the run comes by again.
        self.written: dict[str, Step] = {}
        # Those that an `always` edge has led to, and whose call or run a second walk does not replace.
        self._acted: set[str] = set()
        for step in steps:
            node = plan.nodes[step.node]
            if step.acted and step.after_failure and node.action.acts_once and not node.only_after_failure:
                self._acted.add(step.node)
            if stands(step, node, run):
                self.written[step.node] = step

    def warn_if_acted(self, outcome: Outcome, frame: Frame) -> Outcome:
        return warn_if_changed(outcome, frame) if frame.node.name in self._acted else outcome


def withhold(outcome: Outcome, frame: Frame) -> None:
    """Takes a step's writes away if it has written before."""
    # Those of a Repeat have passed here with their own steps.
    is_own = not frame.node.action.body_handles_failures
    if is_own and (frame.node.name, path_text(frame.path)) in _earlier(frame.run).writers:
        outcome.writes = ()
        _warn(outcome, frame)


def warn_if_changed(outcome: Outcome, frame: Frame) -> Outcome:
    """For a step whose earlier write, call or run stands, whatever it would do now."""
    earlier, node = _earlier(frame.run), frame.node
    containers = list(node.with_containers())
    names = {name for each in earlier.marked for name in frame.plan.nodes[each].gives}
    names -= {each.name for each in containers}
    if earlier.is_corrected or any(each.reads & names for each in (*containers, *node.with_body())):
        _warn(outcome, frame)
    return outcome


def stands(step: Step, node: GraphNode, run: Run) -> bool:
    """Whether a step that a retry has replaced is recalled, if the run comes by again."""
    went_through_lines = step.after_failure and node.action.is_container and not step.path
    return step.status == COMPLETED and bool(step.committed or (went_through_lines and has_handled_lines(run, node)))


def has_handled_lines(run: Run, node: GraphNode) -> bool:
    """Stored them or handed them on, also by an `always` edge. Corrected lines would be left out, or count twice."""
    usual = [member for member in node.with_body() if not member.only_after_failure]
    starters = [member.name for member in usual if member.action.starts_runs]
    has_stored = run.committed and count_written(run.id, [member.name for member in usual])
    return bool(has_stored) or run.steps.filter(node__in=starters, acted=True).exists()


def _warn(outcome: Outcome, frame: Frame) -> None:
    message = (
        f"What {frame.node.name} did before the retry stands, and is not done twice."
        " If its data has changed since, revert the run and upload the document again."
    )
    if (warning := frame.finding("warning", message)) not in outcome.findings:
        outcome.findings = [*outcome.findings, warning]


def _earlier(run: Run) -> _Earlier:
    if "earlier writes" not in run.cache:
        retry = run.retries().last() if run.attempt > 1 else None
        earlier = _Earlier(set(), False, set())
        if retry:
            marked = run.steps.exclude(replaced_by=None).filter(Q(status=FAILED) | Q(after_failure=True))
            nodes = set(marked.values_list("node", flat=True).distinct())
            earlier = _Earlier(steps_that_wrote(run.id), bool(retry.corrections), nodes)
        run.cache["earlier writes"] = earlier
    return run.cache["earlier writes"]
