"""The private PostgreSQL that runs when DATABASE_URL is not set. The package is a Django database backend."""
