"""Asks the Stores for all of a Loop's items at once, before the first one runs."""

from collections import defaultdict
from collections.abc import Iterable

from loops.contract.frame import Frame, entry
from loops.contract.graph import Graph, GraphNode
from loops.contract.outcome import Outcome, StepFailure
from loops.expressions.errors import ExpressionError
from stores.questions import Question

# By node and pass: outcomes that the passes need not work out again.
Foreseen = dict[GraphNode, list[Outcome | None]]


def prefetch(body: Graph, frames: Iterable[Frame]) -> Foreseen:
    """Only a guess: a key that cannot be foreseen is asked for when its node runs, and an error is met there."""
    scouts = _scouts(body)
    if not scouts:
        return {}
    keys: dict[Question, set[str]] = defaultdict(set)
    outcomes: Foreseen = {node: [] for node in scouts if node.action.is_pure}
    for frame in frames:
        for node in scouts:
            frame.node, outcome = node, None
            try:
                if node in outcomes:
                    outcome = node.action.run(frame)
                    frame.scope[node.name] = entry(outcome.payload, None)
                else:
                    question, key = node.action.question(frame)
                    keys[question].add(key)
            except (ExpressionError, StepFailure):
                pass
            if node in outcomes:
                outcomes[node].append(outcome)
    for question, wanted in keys.items():
        frame.stores.prefetch(question, wanted)
    return {node: known for node, known in outcomes.items() if _is_foreseeable(node, body)}


def _is_foreseeable(node: GraphNode, body: Graph) -> bool:
    """It reads nothing that the passes change."""
    changing = {"vars", *(member.name for member in body.nodes)}
    return node.reads.isdisjoint(changing) and not node.uses_findings


def _scouts(body: Graph) -> list[GraphNode]:
    """The nodes that ask, and the pure ones that their keys are made from."""
    needed: set[str] = set()
    scouts = []
    for node in reversed(body.nodes):
        key_reads = node.action.question_reads()
        if key_reads is not None or (node.action.is_pure and node.name in needed):
            needed |= node.reads if key_reads is None else key_reads
            scouts.append(node)
    return scouts[::-1]
