"""The commit policies. One is chosen for a run, and the rest of the engine asks it instead of testing for a mode."""

from loops.contract.context import RunContext
from loops.contract.frame import Frame
from loops.contract.graph import GraphNode, Plan
from loops.contract.outcome import Error, Outcome
from loops.engine import dry_runs
from loops.engine.evaluation import failure_of
from loops.engine.journal import Journal


class PerStep:
    """`commit: step`: each step's writes and effects commit before the next step starts."""

    holds_writes = False
    groups_commits = True
    journal_class = Journal

    def run_node(self, frame: Frame) -> Outcome:
        # Not `call_node`, to save a Loop thousands of calls.
        try:
            return frame.node.action.run(frame)
        except Exception as error:
            return failure_of(error, frame)

    def buffers_passes(self, frame: Frame) -> bool:
        return False

    def final_error(self, context: RunContext) -> Error | None:
        """Return the error, if any, of a run whose walk has ended without a failure."""
        return None

    def lost_by_failure(self, nodes: list[GraphNode], has_failed_step: bool) -> list[GraphNode]:
        """Select, of the top-level nodes that ran up to the run's failure, those whose work was lost with it."""
        return []


class PerRun(PerStep):
    """`commit: run`: writes and effects stay pending until the run completes. After a failure, steps commit singly."""

    holds_writes = True
    groups_commits = False

    def buffers_passes(self, frame: Frame) -> bool:
        return frame.journal is None or (frame.holds_writes and not frame.node.is_barrier)

    def lost_by_failure(self, nodes: list[GraphNode], has_failed_step: bool) -> list[GraphNode]:
        # What was pending since the last barrier is gone, and what was read since may be stale.
        start = max((index + 1 for index, node in enumerate(nodes) if node.is_barrier), default=0)
        return nodes[start:] if has_failed_step else []


class DryRun(PerStep):
    """Nothing commits, calls or waits. Reads see the writes as they would under the pipeline's own policy."""

    groups_commits = False
    journal_class = dry_runs.DryRunJournal

    def __init__(self, real: PerStep) -> None:
        self.holds_writes = real.holds_writes

    def run_node(self, frame: Frame) -> Outcome:
        return dry_runs.run_node(frame)

    def buffers_passes(self, frame: Frame) -> bool:
        return True

    def final_error(self, context: RunContext) -> Error | None:
        return dry_runs.unchecked_error(context)

    def lost_by_failure(self, nodes: list[GraphNode], has_failed_step: bool) -> list[GraphNode]:
        return nodes


def policy_for(plan: Plan, is_dry_run: bool) -> PerStep:
    real = PerRun() if plan.commit == "run" else PerStep()
    return DryRun(real) if is_dry_run else real
