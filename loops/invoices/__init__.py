"""Checks of an invoice, as plain functions on its dict. They know nothing of runs or nodes."""
