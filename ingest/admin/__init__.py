from ingest.admin import documents, keys  # noqa: F401
