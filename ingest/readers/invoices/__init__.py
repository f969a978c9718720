"""The one invoice shape, and the electronic invoices that are read into it."""
