"""The public names for writing a node type of your own. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lineloop.cli import set_up_as_library

if TYPE_CHECKING:
    from loops.contract.fields import Condition, Expression, Source, Text
    from loops.contract.frame import Frame
    from loops.contract.node_type import NodeType
    from loops.contract.outcome import Outcome, StepFailure
    from loops.contract.registry import register

__all__ = ["Condition", "Expression", "Frame", "NodeType", "Outcome", "Source", "StepFailure", "Text", "register"]

_MODULE_OF = {
    **dict.fromkeys(["Condition", "Expression", "Source", "Text"], "fields"),
    **dict.fromkeys(["Outcome", "StepFailure"], "outcome"),
    "Frame": "frame",
    "NodeType": "node_type",
    "register": "registry",
}


def __getattr__(name: str) -> Any:
    """Set Django up when a name is first used. That loads the installed node types, which import this module."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'lineloop.nodes' has no attribute {name!r}")
    set_up_as_library()
    return getattr(import_module(f"loops.contract.{_MODULE_OF[name]}"), name)
