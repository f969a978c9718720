"""Reads the fields that no sum can prove: the kind of document, numbers, dates, parties and accounts."""
