"""Readers for electronic invoices (UBL, CII, Factur-X), and the builders of the standard invoice structure."""
