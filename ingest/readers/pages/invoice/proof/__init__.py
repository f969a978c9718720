"""Decides whether the arithmetic of a document proves a reading of it."""
