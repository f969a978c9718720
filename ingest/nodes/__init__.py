"""The node types that need a document."""
