from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from common.faults import fault_point
from loops.contract.fields import Expression, Source
from loops.contract.frame import Frame, entry, reported
from loops.contract.graph import GraphNode
from loops.contract.node_type import NodeType
from loops.contract.outcome import FAILED, Error, Outcome, StepFailure
from loops.engine.rewrites import has_handled_lines
from loops.engine.walker import walk
from loops.expressions.compiler import Path, Scope
from loops.nodes.loop import record
from loops.nodes.loop.prefetch import prefetch

if TYPE_CHECKING:
    from loops.models import Run

MAX_ITEMS = 500


class Loop(NodeType):
    """Runs its body for each item, and stores everything or nothing."""

    type_name = "loop"
    is_container = True
    loop_advice = "To go through lists within a list, put this Loop in a Repeat."

    source: Source = Field(None, validate_default=True, description=f"An array of up to {MAX_ITEMS} items.")
    on_error: Literal["stop", "report"] = Field("stop", description="Stop at the first bad item, or check them all.")
    sequential: bool = Field(True, description="Has no effect: items always run in order.", deprecated=True)

    @classmethod
    def refuse_inside(cls, node: GraphNode, kind: type[NodeType]) -> str | None:
        if kind.in_loop:
            return None
        return (
            f"A node of type {node.type} cannot be inside a Loop, whose body holds only transform, validation, store"
            f" and variable nodes, so that it can commit all or nothing. {kind.loop_advice}"
        )

    def run(self, frame: Frame) -> Outcome:
        items = self.source.array(frame.scope)
        if len(items) > MAX_ITEMS:
            raise StepFailure(
                "too_many_items",
                f"The source has {len(items)} items, which exceeds the maximum of {MAX_ITEMS}. Put the Loop in a"
                f" Repeat with batchSize {MAX_ITEMS}; with `commit: run` the whole list still commits together.",
            )
        held = frame.stores.held
        mark = len(held.writes)
        try:
            outcome = self._run_passes(frame, items)
        finally:
            writes = held.take_from(mark)
        if outcome.status != FAILED:
            outcome.writes = writes
        return outcome

    def _run_passes(self, frame: Frame, items: list[Any]) -> Outcome:
        body, held = frame.node.body, frame.stores.held
        scope, findings = frame.inner_scope()
        foreseen = prefetch(body, _frames(frame, scope, items))
        log = record.DryPassLog(frame.passed_over) if frame.passed_over else record.PassLog(foreseen)
        error: Error | None = None
        for inner in _frames(frame, scope, items):
            mark, found = len(held.writes), len(findings)
            log.begin_pass()
            walk(body, inner, log)
            log.end_pass()
            fault_point("after_item")
            if inner.failure:
                error = error or inner.failure
                findings += reported(inner.failure, findings[found:])
                if self.on_error == "stop":
                    break
                # The items after a bad one are checked as if it were not there.
                held.take_from(mark)
            elif inner.scope["vars"] is not scope["vars"]:
                scope["vars"] = {name: inner.scope["vars"][name] for name in scope["vars"]}
        outcome = Outcome(None, {"itemCount": len(items)}, findings=findings, compact=log.compact(items, error))
        outcome.passed_over = log.passed_over
        if error:
            outcome.status, outcome.error = FAILED, error
        else:
            before = frame.scope["vars"]
            outcome.payload = {"results": items, "outputs": log.outputs}
            outcome.variables = {name: value for name, value in scope["vars"].items() if value is not before[name]}
        return outcome

    def result_paths(self, name: str, expression: Expression, place: Path) -> list[Path]:
        """A value within an item reaches the body at the same place in `item`."""
        return [(name, "payload", "item", *place[1:]), (name, "payload", "results", *place)] if place else [(name,)]

    def comparable_writes(self, node: GraphNode, outcome: Outcome) -> Any:
        return outcome.payload and record.writes_in(outcome.payload["outputs"], outcome.compact, node.body)

    def has_acted(self, run: "Run", node: GraphNode) -> bool:
        return has_handled_lines(run, node)

    def restore(self, run: "Run", compact: Any) -> Any:
        return record.payload(compact)

    def read_pass(self, run: "Run", node: GraphNode, path: str, compact: Any, index: int) -> dict[str, Any] | None:
        return compact and record.read_pass(compact, node.body, index)


def _frames(outer: Frame, scope: Scope, items: list[Any]) -> Iterator[Frame]:
    """Each pass starts from a copy of the scope, so it sees no node of another pass."""
    name, metadata, last = outer.node.name, {"itemCount": len(items)}, len(items) - 1
    for index, item in enumerate(items):
        payload = {"item": item, "index": index, "isFirst": index == 0, "isLast": index == last}
        yield Frame(
            outer.run, outer.plan, outer.stores, {**scope, name: entry(payload, metadata)}, (*outer.path, index)
        )
