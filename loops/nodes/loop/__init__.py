"""The Loop: a body that runs once an item, and whose writes commit together or not at all."""

from loops.nodes.loop.node import MAX_ITEMS, Loop

__all__ = ["MAX_ITEMS", "Loop"]
