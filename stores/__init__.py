"""Stores: append-only series of exact JSON values, by key."""
