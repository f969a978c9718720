from ingest.admin import documents, imports  # noqa: F401
