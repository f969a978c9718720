"""Reads an invoice from the words of its pages, and checks whether its arithmetic proves the reading."""
