"""Base classes and helpers for the REST API of every app."""
