"""Pipelines: their definitions, expressions and nodes, and the engine that runs them."""
