"""Asks the Stores about all of a Loop's items at once, before the first one runs."""

from collections import defaultdict
from collections.abc import Callable

from loops.contract.frame import Frame, scope_value
from loops.contract.graph import Graph, GraphNode
from loops.contract.interfaces import Pure, UsesStore
from loops.contract.outcome import Outcome, StepFailure
from loops.engine.passes.runner import PassRunner
from loops.expressions.errors import ExpressionError
from stores.questions import Question


def prefetch(runner: PassRunner) -> Callable[[Frame], Outcome]:
    """Ask for every key that can be worked out in advance, and return the function that runs the body's nodes.

    The keys are only a guess: any other is asked for when its node runs, and an error is reported there.
    """
    body, stores, run_node = runner.node.body, runner.frame.stores, runner.frame.context.policy.run_node
    if not (nodes := _nodes_for_keys(body)):
        return run_node
    keys: dict[Question, set[str]] = defaultdict(set)
    # By node and pass: outcomes that need not be worked out a second time.
    reusable = [] if runner.frame.unknown else [node for node in nodes if _is_independent(node, body)]
    outcomes: dict[GraphNode, dict[int, Outcome]] = {node: {} for node in reusable}
    questions = {node: node.action.question for node in nodes if isinstance(node.action, UsesStore)}
    for index in range(runner.items.count):
        runner.watchdog.check()
        frame = runner.new_frame(index, None, stores)
        for node in nodes:
            frame.node = node
            try:
                if node in questions:
                    question, key = questions[node](frame)
                    keys[question].add(key)
                else:
                    outcome = node.action.run(frame)
                    frame.scope[node.name] = scope_value(outcome.payload, None)
                    if node in outcomes:
                        outcomes[node][index] = outcome
            except (ExpressionError, StepFailure):
                continue
    for question, wanted in keys.items():
        stores.prefetch(question, wanted)
    return lambda frame: (frame.node in outcomes and outcomes[frame.node].get(frame.path[-1])) or run_node(frame)


def _is_independent(node: GraphNode, body: Graph) -> bool:
    """Tell whether the node reads nothing that the passes change."""
    changing = {"vars", *(member.name for member in body.nodes)}
    return node.reads.isdisjoint(changing) and not node.uses_findings


def _nodes_for_keys(body: Graph) -> list[GraphNode]:
    """List the nodes that ask a Store, and the pure ones that their keys are made from."""
    needed: set[str] = set()
    nodes = []
    for node in reversed(body.nodes):
        inputs = node.question_inputs
        if inputs is not None or (isinstance(node.action, Pure) and node.name in needed):
            needed |= node.reads if inputs is None else inputs
            nodes.append(node)
    return nodes[::-1]
