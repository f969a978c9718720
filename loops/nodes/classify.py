"""The `classify` node: labels a document by the first condition that it meets."""

from pydantic import Field

from loops.contract.fields import Condition, Settings, Text
from loops.contract.frame import Frame
from loops.contract.interfaces import Correctable, Pure
from loops.contract.node_type import NodeType
from loops.contract.outcome import Outcome


class Class(Settings):
    label: Text = Field(description="The name of the class.")
    applies: Condition = Field(alias="if", description="True for a document of this class.")


class Classify(NodeType, Pure, Correctable):
    """Gives the label of the first class that matches, so that edges can route by it."""

    type_name = "classify"
    loop_advice = "Put it before the Loop. To tell items apart, use `if` edges in the body."

    classes: list[Class] = Field(min_length=1, description="Tried in order. If none matches, the label is `other`.")

    def run(self, frame: Frame) -> Outcome:
        labels = (each.label.render(frame.scope) for each in self.classes if each.applies.holds(frame.scope))
        return Outcome({"label": next(labels, "other")})
