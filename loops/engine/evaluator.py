"""Runs a walk's nodes, under the rules that hold for a node of any type."""

from collections.abc import Collection, Iterator

from loops.definitions.graph import Graph, GraphNode
from loops.engine import rewrites
from loops.engine.frame import Frame
from loops.engine.outcome import COMPLETED, SKIPPED, Outcome
from loops.engine.walker import attempt

MAX_HELD_WRITES = 100_000
TOO_MANY_WRITES = "too_many_writes"


class Evaluator:
    def __init__(self, passed_over: Collection[str] = ()) -> None:
        # The names that have no true value, because a dry run did not call out.
        self.passed_over = set(passed_over)

    def run(self, node: GraphNode, frame: Frame) -> Outcome:
        outcome = self._try_dry(node, frame) if frame.run.dry_run else attempt(frame, node.action.run)
        if outcome.writes:
            rewrites.withhold(outcome, frame)
        # A step that has acted is not thrown away for being late.
        if frame.seconds_left <= 0 and outcome.status == COMPLETED and not outcome.acted:
            return frame.timed_out()
        if frame.holds_writes and len(frame.stores.held.writes) + len(outcome.writes) > MAX_HELD_WRITES:
            return frame.failed(
                TOO_MANY_WRITES,
                f"With `commit: run` a run can hold {MAX_HELD_WRITES:,} writes, and this one has more."
                " Use `commit: step`, or upload the list in parts.",
            )
        return outcome

    def _try_dry(self, node: GraphNode, frame: Frame) -> Outcome:
        # An earlier pass may have left them there, or an edge that could not be decided.
        self.passed_over.difference_update(member.name for member in node.with_body())
        if node.action.skipped_in_dry_run or not node.reads.isdisjoint(self.passed_over):
            outcome = Outcome(status=SKIPPED, passed_over=node.gives)
        else:
            frame.passed_over = self.passed_over
            outcome = attempt(frame, node.action.run)
        outcome.passed_over = unknown = self.passed_over.union(outcome.passed_over)
        if node.routes_by_any(unknown):
            unknown.update(_behind_its_conditions(node, node.parent.body if node.parent else frame.plan.graph))
        return outcome

    def note(self, outcome: Outcome) -> None:
        self.passed_over.update(outcome.passed_over)


def _behind_its_conditions(node: GraphNode, graph: Graph) -> Iterator[str]:
    """The names that stay unknown when they cannot be decided. A node that another edge leads to may still run."""
    targets = {*node.otherwise, *(target for _, target in node.branches)}
    cut_off = {node.name}
    for other in graph.nodes:
        if other.name in targets or other.ancestors & targets:
            yield other.name
            if cut_off.issuperset(other.predecessors) and other.name not in node.on_success:
                cut_off.add(other.name)
                yield from other.gives
