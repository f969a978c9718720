"""`lineloop serve`: the processes of a running service."""
