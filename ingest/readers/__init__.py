"""What Extract reads: e-invoices, the responses of extractors, and tables."""
