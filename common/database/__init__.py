"""The database backend: Django's own for PostgreSQL, set up for Lineloop."""
