from pydantic import Field

from loops.engine.frame import Frame
from loops.engine.outcome import Outcome
from loops.expressions.compiler import Path
from loops.nodes.base import NodeType
from loops.nodes.fields import Expression


class Transform(NodeType):
    """Builds a value from earlier nodes."""

    type_name = "transform"
    in_loop = True
    is_pure = True
    is_correctable = True

    value: Expression = Field(description="Text, a number, fields or a list. Any text may hold expressions.")

    def result_paths(self, name: str, expression: Expression, place: Path) -> list[Path]:
        return [(name, "payload", *place)]

    def run(self, frame: Frame) -> Outcome:
        return Outcome(self.value.evaluate(frame.scope))
