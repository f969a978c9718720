"""Limits on request bodies, applied before they are read."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from ingest.uploads import MAX_UPLOAD_BYTES, too_large
from lineloop.web.responses import refusal_response

View = Callable[[HttpRequest], HttpResponse]

# The admin takes several files in one form, and checks each.
_MAX_FORM_BYTES = 10 * MAX_UPLOAD_BYTES


def body_limit(path: str, content_type: str) -> int:
    """Return how many bytes a request's body may have."""
    if not content_type.lower().startswith("multipart/form-data"):
        return MAX_UPLOAD_BYTES
    return _MAX_FORM_BYTES if path.startswith("/admin/") else settings.DATA_UPLOAD_MAX_MEMORY_SIZE


def refuse_large_bodies(get_response: View) -> View:
    """Build the middleware that refuses a request whose Content-Length is over the limit."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if int(request.META.get("CONTENT_LENGTH") or 0) > body_limit(request.path, request.content_type or ""):
            return refusal_response(too_large())
        return get_response(request)

    return middleware


def too_large_message() -> bytes:
    """Return the same refusal as a whole HTTP message, which the server sends without waiting for the body."""
    response = refusal_response(too_large())
    response["Content-Length"], response["Connection"] = len(response.content), "close"
    return f"HTTP/1.1 {response.status_code} {response.reason_phrase}\r\n".encode() + response.serialize()
