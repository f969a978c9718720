"""The endpoints of deliveries and downloads."""

from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from common.api.base import PageQuery
from common.api.documenting import documented, page_of
from common.api.files import attachment
from loops.api import shapes
from loops.api.base import READ_RUNS, PipelineEndpoint
from loops.models import Delivery, Download
from loops.outbound.delivering import describe_attempt, describe_delivery, resend


class DeliveryQuery(PageQuery):
    run: UUID | None = None
    status: Delivery.Status | None = None


class DeliveryEndpoint(PipelineEndpoint):
    needs = {"GET": ("loops.view_delivery",), "POST": ("loops.resend_delivery",)}

    def deliveries(self) -> QuerySet[Delivery]:
        return Delivery.objects.filter(run__in=self.runs()).defer("message")


class DeliveryList(DeliveryEndpoint):
    @documented("listDeliveries", "List callbacks and emails", {200: page_of(shapes.Delivery)}, query=DeliveryQuery)
    def get(self, request: Request) -> Response:
        query = self.query(DeliveryQuery)
        deliveries = self.deliveries().filter(**query.model_dump(include={"run", "status"}, exclude_none=True))
        return self.page(deliveries, "created_at", query, lambda page: list(map(describe_delivery, page)))


class DeliveryDetail(DeliveryEndpoint):
    @documented("getDelivery", "Read a delivery and its attempts", {200: shapes.Delivery})
    def get(self, request: Request, id: UUID) -> Response:
        delivery = get_object_or_404(self.deliveries(), pk=id)
        return Response(describe_delivery(delivery) | {"log": list(map(describe_attempt, delivery.log.all()))})


class Resend(DeliveryEndpoint):
    @documented("resendDelivery", "Send a delivery again", {200: shapes.Delivery, 409: "Its run was reverted."})
    def post(self, request: Request, id: UUID) -> Response:
        return Response(describe_delivery(resend(get_object_or_404(self.deliveries(), pk=id))))


class DownloadContent(PipelineEndpoint):
    needs = {"GET": READ_RUNS}

    @documented("getDownload", "Fetch the file of a download node", {200: bytes})
    def get(self, request: Request, id: UUID) -> HttpResponse:
        file = get_object_or_404(Download, pk=id, run__in=self.runs())
        response = attachment(file.content, file.filename)
        response["Content-Type"] = file.media_type
        return response
