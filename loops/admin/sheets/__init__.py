"""Sheets: any JSON value shown as labelled fields and tables, for reading or correcting."""
