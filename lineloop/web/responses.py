"""How the REST API renders its responses and its errors."""

import logging
from typing import Any

from django.apps import apps
from django.core.exceptions import ObjectDoesNotExist, SuspiciousOperation
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse, UnreadablePostError
from django.views.decorators.csrf import csrf_exempt
from procrastinate.exceptions import ConnectorException
from rest_framework.exceptions import APIException, ParseError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.response import Response

from common.exceptions import Fault, Refusal, Unavailable
from common.values.codec import encode

logger = logging.getLogger(__name__)

_CODES = {401: "not_authenticated", 403: "forbidden", 404: "not_found", 405: "method_not_allowed"}


class ExactJSONRenderer(BaseRenderer):
    """Renders JSON with every digit of a decimal. DRF's own renderer would convert it to a float."""

    media_type = "application/json"
    format = "json"
    charset = None

    def render(self, data: Any, accepted_media_type: Any = None, renderer_context: Any = None) -> bytes:
        return encode(data)


class AlwaysJSON(DefaultContentNegotiation):
    """Answers in JSON, whatever the request's Accept header says."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: Any = None) -> tuple[BaseRenderer, str]:
        return renderers[0], renderers[0].media_type


def refusal_response(refusal: Refusal) -> HttpResponse:
    """Render a refusal outside the API's views, where DRF's exception handler does not apply."""
    return HttpResponse(encode({"errors": refusal.faults}), "application/json", refusal.status, headers=refusal.headers)


@csrf_exempt
def no_such_route(request: HttpRequest) -> HttpResponse:
    refusal = Refusal("not_found", "There is no such route. Routes do not end with a slash.")
    refusal.status = 404
    return refusal_response(refusal)


def handle_exception(error: Exception, context: Any) -> Response:
    """Turn any exception of an API view into a response with a list of `errors`. This is DRF's exception handler."""
    if isinstance(error, OperationalError | InterfaceError | ConnectorException):
        error = Unavailable()
    elif isinstance(error, ParseError | SuspiciousOperation | UnreadablePostError):
        error = Refusal("invalid_request", f"The request cannot be read: {error}")

    if isinstance(error, Refusal):
        return Response({"errors": error.faults}, error.status, headers=error.headers)
    if isinstance(error, Http404):
        return _error_response(404, _describe_missing(error))
    if isinstance(error, ObjectDoesNotExist):
        return _error_response(404, "The object was deleted while this request was being handled.")
    if isinstance(error, APIException):
        return _error_response(error.status_code, str(error.detail))
    logger.error("A request crashed", exc_info=error)
    return _error_response(500, "The server crashed on this request; its log has the details.")


def _describe_missing(error: Http404) -> str:
    """Name the model that `get_object_or_404` found no row of. Its DoesNotExist is the error's context."""
    for model in apps.get_models():
        if type(error.__context__) is model.DoesNotExist:  # type: ignore[attr-defined]
            return f"No {model._meta.object_name} has this name or id."
    return str(error)


def _error_response(status: int, detail: str) -> Response:
    fault: Fault = {
        "code": _CODES.get(status, "invalid_request" if status < 500 else "internal_error"),
        "detail": detail,
    }
    return Response({"errors": [fault]}, status, headers={"WWW-Authenticate": "Bearer"} if status == 401 else None)
