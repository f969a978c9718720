from loops.engine.frame import Frame
from loops.engine.outcome import Outcome
from loops.nodes.base import NodeType


class Catch(NodeType):
    """Starts its branch once, if the run fails. Its payload is the run's error."""

    type_name = "catch"
    catches = True
    in_repeat = False
    loop_advice = "Put it at the top level: a failing item fails its Loop, and that starts the catch branch."

    def run(self, frame: Frame) -> Outcome:
        return Outcome(frame.failure)
