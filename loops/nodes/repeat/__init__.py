"""The container for work that cannot be one transaction."""

from loops.nodes.repeat.node import Repeat

__all__ = ["Repeat"]
