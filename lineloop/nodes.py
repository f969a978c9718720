"""What a node type of your own is made of. See docs/python.md."""

from loops.contract.fields import Condition, Expression, Source, Text
from loops.contract.frame import Frame
from loops.contract.node_type import NodeType
from loops.contract.outcome import Outcome, StepFailure
from loops.contract.registry import register

__all__ = ["Condition", "Expression", "Frame", "NodeType", "Outcome", "Source", "StepFailure", "Text", "register"]
