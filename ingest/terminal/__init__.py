"""What `lineloop run` shows."""
