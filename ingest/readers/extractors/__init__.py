"""The responses of services that read invoices and receipts from paper."""
