"""Reads the responses of extractors: cloud services that extract invoices and receipts from scans."""
