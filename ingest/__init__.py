"""Documents and how they arrive: uploads, readers, and the nodes that need a document."""
