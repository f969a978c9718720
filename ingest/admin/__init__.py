from ingest.admin import documents, imports, keys  # noqa: F401
