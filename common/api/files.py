from django.http import HttpResponse
from django.utils.http import content_disposition_header


def attachment(content: bytes | memoryview, filename: str) -> HttpResponse:
    """Whatever the file claims to be, a browser saves it and never shows it as a page."""
    disposition = content_disposition_header(True, filename) or "attachment"
    return HttpResponse(content, "application/octet-stream", headers={"Content-Disposition": disposition})
