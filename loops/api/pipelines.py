from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from loops.api.base import PipelineEndpoint
from loops.definitions import text
from loops.definitions.publishing import publish
from loops.models import Version
from stores.api.base import PageQuery
from stores.refusals import Refusal


def describe_version(version: Version) -> dict[str, Any]:
    return version.definition() | {"version": version.number, "warnings": version.warnings}


class PipelineList(PipelineEndpoint):
    needs = {"GET": ("loops.view_pipeline",)}

    def get(self, request: Request) -> Response:
        pipelines = self.pipelines().select_related("current__pipeline")
        return self.page(
            pipelines, "slug", self.query(PageQuery), lambda rows: [describe_version(row.current) for row in rows]
        )


class PipelineDetail(PipelineEndpoint):
    needs = {"GET": ("loops.view_pipeline",), "PUT": ("loops.change_pipeline",)}

    def get(self, request: Request, slug: str) -> Response:
        pipeline = get_object_or_404(self.pipelines(), slug=slug)
        assert pipeline.current
        return Response(describe_version(pipeline.current))

    def put(self, request: Request, slug: str) -> Response:
        if self.key_limit is not None and slug not in self.key_limit:
            raise PermissionDenied("This key reaches only its own pipelines.")
        definition = text.load(request.body)
        if isinstance(definition, dict) and definition.setdefault("slug", slug) != slug:
            raise Refusal("invalid_config", "The definition's slug differs from the one in the URL.")
        version, is_new = publish(definition, self.user)
        return Response(describe_version(version), 201 if is_new and version.number == 1 else 200)
