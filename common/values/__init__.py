"""Exact JSON values: their codec, limits, arithmetic, paths and model fields."""
