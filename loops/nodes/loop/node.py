"""The Loop's config, and how it sets up its passes."""

from functools import partial
from typing import Any, ClassVar, Literal

from pydantic import Field

from loops.contract.fields import Expression, Source
from loops.contract.frame import Frame
from loops.contract.graph import GraphNode
from loops.contract.interfaces import Container
from loops.contract.node_type import NodeType
from loops.contract.outcome import Outcome, StepFailure
from loops.engine.passes.buffered import BufferedRecorder
from loops.engine.passes.options import Items, PassOptions
from loops.engine.passes.runner import PassRunner
from loops.engine.records.embedded import EmbeddedFormat, restore_outputs
from loops.expressions.compiler import Path
from loops.models import Run
from loops.nodes.loop.compiled import run_ordinary_items
from loops.nodes.loop.prefetch import prefetch

MAX_ITEMS = 500


class Loop(NodeType, Container):
    """Runs its body for each item, and stores everything or nothing."""

    type_name = "loop"
    is_atomic: ClassVar[bool] = True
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
        runner = PassRunner(frame, Items(items.__getitem__, len(items)), PassOptions(self.on_error))
        form, evaluate = EmbeddedFormat(items), prefetch(runner)
        return runner.run(BufferedRecorder(runner, form, evaluate), partial(run_ordinary_items, runner, form, evaluate))

    def restore(self, run: Run, compact: Any) -> Any:
        return None if compact["failed"] else {"results": compact["items"], "outputs": restore_outputs(compact)}

    def result_paths(self, name: str, expression: Expression, place: Path) -> list[Path]:
        # A value within an item reaches the body at the same place in `item`.
        return [(name, "payload", "item", *place[1:]), (name, "payload", "results", *place)] if place else [(name,)]
