"""The one graph walker, for the top level and for every container's body."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from django.db import Error as DatabaseError

from loops.contract.frame import Frame, entry
from loops.contract.graph import Graph, GraphNode
from loops.contract.outcome import COMPLETED, FAILED, SKIPPED, WAITING, Interruption, Outcome, StepFailure
from loops.expressions.errors import ExpressionError

logger = logging.getLogger(__name__)

Result = TypeVar("Result")


class Log(Protocol):
    """Where a walk's steps come from and go to."""

    def perform(self, node: GraphNode, frame: Frame) -> Outcome:
        """Runs the node, or recalls what it did."""

    def note(self, node: GraphNode, outcome: Outcome, frame: Frame) -> None:
        """Takes the step's final outcome."""


class Waiting(Interruption):
    """A step waits, and the walk with it."""


def walk(graph: Graph, frame: Frame, log: Log) -> None:
    """Leaves the payloads in the frame's scope, and any failure in `frame.failure`."""
    if frame.plan.watch:
        log = frame.plan.watch(log)
    fired, scope, perform, note = set(graph.starts), frame.scope, log.perform, log.note
    for node in graph.nodes:
        if node.name not in fired and not (node is graph.catch and frame.failure):
            continue
        frame.node = node
        outcome = perform(node, frame)
        if outcome.status == COMPLETED and not (outcome.findings or outcome.variables or node.branches):
            # What the rest comes to for most steps, of which a Loop takes thousands.
            scope[node.name] = entry(outcome.payload, outcome.metadata)
            note(node, outcome, frame)
            fired.update(node.on_success)
            continue
        outcome, targets = _settle(node, outcome, frame)
        note(node, outcome, frame)
        if outcome.status == WAITING:
            raise Waiting
        if outcome.status == FAILED and not node.recovers and not frame.failure:
            frame.fail(outcome.error)
            fired.clear()
        fired.update(targets)


def attempt(frame: Frame, work: Callable[..., Result], *arguments: Any) -> Result | Outcome:
    """Calls one of a node's methods."""
    try:
        return work(frame, *arguments)
    except Exception as error:
        return failure_of(error, frame)


def failure_of(error: Exception, frame: Frame) -> Outcome:
    """Whatever goes wrong in a node, the database aside, fails its step."""
    if isinstance(error, StepFailure):
        return frame.failed(error.code, str(error))
    if isinstance(error, ExpressionError):
        return frame.failed("expression_error", str(error))
    if isinstance(error, Interruption | DatabaseError):
        raise error
    logger.error("Node %s of run %s crashed", frame.node.name, frame.run.id, exc_info=error)
    return frame.failed("internal_error", f"The node crashed ({type(error).__name__}); the log has the details.")


def _settle(node: GraphNode, outcome: Outcome, frame: Frame) -> tuple[Outcome, Sequence[str]]:
    """Shows the outcome to later expressions, and finds the nodes that it leads to."""
    scope = frame.scope
    if outcome.findings:
        scope["run"]["findings"].own += outcome.findings
    variables = scope["vars"]
    if outcome.variables:
        # A failed Repeat has some too, if its passes have committed.
        scope["vars"] = variables | outcome.variables
    if outcome.status in (COMPLETED, SKIPPED):
        if outcome.status == COMPLETED:
            scope[node.name] = entry(outcome.payload, outcome.metadata)
        if not node.branches or (outcome.passed_over and node.routes_by_any(outcome.passed_over)):
            return outcome, node.on_success
        try:
            chosen = [target for condition, target in node.branches if condition.holds(scope)]
        except ExpressionError as error:
            # Nothing is committed yet, so a step whose way on is unknown can still fail whole.
            scope["vars"] = variables
            message = f"On an edge from {node.name}: {error}"
            kept = ("findings", "acted", "committed", "rows", "updates", "state", "compact")
            outcome = frame.failed("expression_error", message, **{name: getattr(outcome, name) for name in kept})
        else:
            return outcome, [*node.on_success, *(chosen or node.otherwise)]
    if outcome.status == FAILED:
        scope[node.name] = entry(outcome.payload, outcome.metadata, outcome.error)
        return outcome, node.on_failure
    return outcome, ()
