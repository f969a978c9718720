"""The readers behind the Extract node: electronic invoices, responses of extraction services, and tables."""
