"""Calling other systems: guarded requests, secrets, and the outbox of callbacks and emails."""
