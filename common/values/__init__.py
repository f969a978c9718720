"""Exact JSON values: their codec, their limits, their arithmetic and their columns."""
