"""Runs a pipeline. Nodes only compute; `checkpoint` is the one place where their effects are committed."""
