"""Limits on request bodies, applied before they are read."""

import io
from collections.abc import Callable, Iterable
from contextlib import suppress
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from ingest.uploads import MAX_UPLOAD_BYTES, too_large
from lineloop.web.responses import refusal_response

View = Callable[[HttpRequest], HttpResponse]

# The admin takes several files in one form, and checks each.
_MAX_FORM_BYTES = 10 * MAX_UPLOAD_BYTES


def refuse_large_bodies(get_response: View) -> View:
    """Build the middleware that refuses a request whose Content-Length is over the limit."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.content_type != "multipart/form-data":
            limit = MAX_UPLOAD_BYTES
        else:
            limit = _MAX_FORM_BYTES if request.path.startswith("/admin/") else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if int(request.META.get("CONTENT_LENGTH") or 0) > limit:
            return refusal_response(too_large())
        return get_response(request)

    return middleware


def with_chunked_bodies(application: WSGIApplication) -> WSGIApplication:
    """Wrap the application so that a chunked request gets a Content-Length.

    Without one, Django treats the body as empty. The wrapper reads the body, up to one byte past the limit.
    """

    def wrapper(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if "chunked" in environ.get("HTTP_TRANSFER_ENCODING", "").lower():
            body = b""
            # A body that is cut off counts as empty.
            with suppress(OSError):
                body = environ["wsgi.input"].read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)
            environ["wsgi.input"], environ["CONTENT_LENGTH"] = io.BytesIO(body), str(len(body))
        return application(environ, start_response)

    return wrapper
