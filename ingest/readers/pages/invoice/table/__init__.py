"""Finds the table of items, and reads its lines."""
