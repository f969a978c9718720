"""File downloads."""

from django.http import HttpResponse
from django.utils.http import content_disposition_header


def attachment(content: bytes | memoryview, filename: str) -> HttpResponse:
    """Build a response that a browser saves and never shows as a page, whatever type the file claims to be."""
    disposition = content_disposition_header(True, filename) or "attachment"
    return HttpResponse(content, "application/octet-stream", headers={"Content-Disposition": disposition})
