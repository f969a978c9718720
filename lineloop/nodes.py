"""What a node type of your own is made of. See docs/python.md."""

from loops.engine.frame import Frame
from loops.engine.outcome import Outcome, StepFailure
from loops.nodes.base import NodeType
from loops.nodes.fields import Condition, Expression, Source, Text
from loops.nodes.registry import register

__all__ = ["Condition", "Expression", "Frame", "NodeType", "Outcome", "Source", "StepFailure", "Text", "register"]
