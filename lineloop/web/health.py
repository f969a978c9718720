"""The route /healthz, which answers 200 if the database does, and 503 if not."""

from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse, JsonResponse

from common.exceptions import Unavailable
from lineloop.queries import ping_database
from lineloop.web.responses import refusal_response


def healthz(request: HttpRequest) -> HttpResponse:
    try:
        ping_database()
    except (DatabaseError, InterfaceError):
        return refusal_response(Unavailable())
    return JsonResponse({"status": "ok"})
