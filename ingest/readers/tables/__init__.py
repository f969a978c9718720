"""Reads tables into line items: CSV, workbooks, HTML tables and JSON Lines."""
