"""The `catch` node: starts the branch that runs if the run fails."""

from loops.contract.frame import Frame
from loops.contract.node_type import NodeType
from loops.contract.outcome import Outcome


class Catch(NodeType):
    """Starts its branch once, if the run fails. Its payload is the run's error."""

    type_name = "catch"
    starts_on = "failure"
    in_repeat = False
    loop_advice = "Put it at the top level: a failing item fails its Loop, and that starts the catch branch."

    def run(self, frame: Frame) -> Outcome:
        return Outcome(frame.failure)
