from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse, JsonResponse

from ingest.site.responses import refusal_response
from stores.refusals import Unavailable
from stores.sql import query


def healthz(request: HttpRequest) -> HttpResponse:
    try:
        query("SELECT 1")
    except (DatabaseError, InterfaceError):
        return refusal_response(Unavailable())
    return JsonResponse({"status": "ok"})
