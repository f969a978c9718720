"""The review node."""

from loops.nodes.review.node import ReviewNode

__all__ = ["ReviewNode"]
