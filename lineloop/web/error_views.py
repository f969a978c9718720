"""The 400 and 500 responses for requests that fail outside the API's views."""

import sys

from django.core.exceptions import DisallowedHost
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.views import defaults

from common.exceptions import Refusal, Unavailable
from lineloop.web.responses import refusal_response


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        detail = "This host name is not allowed. Set LINELOOP_URL or LINELOOP_ALLOWED_HOSTS."
        return refusal_response(Refusal("host_not_allowed", detail))
    return defaults.bad_request(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    if isinstance(sys.exception(), OperationalError | InterfaceError):
        refusal = Unavailable()
        return HttpResponse(refusal.faults[0]["detail"], "text/plain", refusal.status, headers=refusal.headers)
    return defaults.server_error(request)
