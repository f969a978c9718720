"""The base class of every node type."""

from typing import TYPE_CHECKING, ClassVar, Literal

from loops.contract.fields import Expression, Settings
from loops.contract.frame import Frame
from loops.contract.outcome import Outcome
from loops.contract.report import Report
from loops.expressions.compiler import Path

if TYPE_CHECKING:
    from loops.contract.graph import GraphNode, Plan


class NodeType(Settings):
    """A node type. Its fields are its config, and `run` is what it does.

    `run` changes nothing, because the engine may call it again after a crash or a lost race. What should last goes into
    the Outcome, and the engine commits that exactly once. A type that does more than compute a value also implements
    some of loops.contract.interfaces.
    """

    type_name: ClassVar[str]
    # It may be in a Loop's body. That needs a type without outside effects.
    in_loop: ClassVar[bool] = False
    # Where to put it instead, for the message that refuses it in a Loop.
    loop_advice: ClassVar[str] = "Put it before or after the Loop."
    in_repeat: ClassVar[bool] = True
    # No edge leads to it: it runs first, or when the run has failed.
    starts_on: ClassVar[Literal["upload", "failure"] | None] = None

    def run(self, frame: Frame) -> Outcome:
        raise NotImplementedError

    def inspect(self, node: "GraphNode", plan: "Plan", report: Report) -> None:
        """Report the faults and warnings that depend on the rest of the pipeline."""

    def inspect_installation(self, node: "GraphNode", plan: "Plan", report: Report) -> None:
        """Report those that depend on the database. This is called only at publishing."""

    def result_paths(self, name: str, expression: Expression, place: Path) -> list[Path]:
        """List where the value at this place in one of its expressions ends up, for later nodes to read."""
        return [(name, "payload", "passes") if expression.reads_pass else (name,)]
