"""The views of the schema and its Swagger UI page, which need no key.

They import the schema generator only when called, because every command loads the URL configuration.
"""

from functools import cache

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.views.decorators.http import require_safe

from common.values.codec import encode


@cache
def _schema() -> bytes:
    from drf_spectacular.generators import SchemaGenerator

    return encode(SchemaGenerator().get_schema(public=True))  # type: ignore[no-untyped-call]


@require_safe
def schema(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_schema(), "application/json")


@require_safe
def docs(request: HttpRequest) -> HttpResponseBase:
    from drf_spectacular.views import SpectacularSwaggerView

    return SpectacularSwaggerView.as_view(url_name="schema", authentication_classes=[])(request)
