"""The admin pages for documents, uploads, and imports into Stores."""

from ingest.admin import documents, imports  # noqa: F401
