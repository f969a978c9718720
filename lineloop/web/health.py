from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse, JsonResponse

from common.exceptions import Unavailable
from common.sql import query
from lineloop.web.responses import refusal_response


def healthz(request: HttpRequest) -> HttpResponse:
    try:
        query("SELECT 1")
    except (DatabaseError, InterfaceError):
        return refusal_response(Unavailable())
    return JsonResponse({"status": "ok"})
