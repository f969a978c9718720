"""Holds only the import path of the model fields in released migrations."""
