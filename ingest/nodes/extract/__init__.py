"""The `extract` node: reads the document into a payload."""

from ingest.nodes.extract.node import Extract

__all__ = ["Extract"]
