"""The admin pages of deliveries: callbacks and emails."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.html import format_html

from common.admin import RecordAdmin, minute, require
from common.exceptions import Conflict
from common.values.codec import pretty, shorten
from loops.admin.runs.filters import runs_of
from loops.models import Delivery
from loops.outbound.delivering import resend

_RESEND = "loops.resend_delivery"
_MAX_BODY_LENGTH = 20_000


@admin.register(Delivery)
class DeliveryAdmin(RecordAdmin):
    list_display = ("recipient", "outcome", "cause", "created")
    list_filter = ("status", "kind", "created_at")
    search_fields = ("target",)
    search_help_text = "Search by part of the URL or email address."
    ordering = ("-created_at",)
    actions = ("resend_selected",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Delivery]:
        deliveries = Delivery.objects.defer("message")
        return deliveries if request.user.has_perm("loops.view_run") else deliveries.filter(run__in=runs_of(request))

    def has_resend_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm(_RESEND)

    @admin.display(description="To", ordering="target")
    def recipient(self, delivery: Delivery) -> str:
        return shorten(delivery.target, 70)

    @admin.display(description="Status", ordering="status")
    def outcome(self, delivery: Delivery) -> str:
        attempts = f"{delivery.attempts} attempt{'s' * (delivery.attempts != 1)}"
        return format_html('<span class="status {0}">{0}</span><div class="quiet">{1}</div>', delivery.status, attempts)

    @admin.display(description="Last error")
    def cause(self, delivery: Delivery) -> str:
        return shorten(delivery.last_error, 90)

    @admin.display(description="Created", ordering="created_at")
    def created(self, delivery: Delivery) -> str:
        return minute(delivery.created_at)

    def get_urls(self) -> list[URLPattern]:
        return [self.route("<uuid:object_id>/resend/", self.resend_view, "resend"), *super().get_urls()]

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **options: Any) -> HttpResponse:
        delivery = self.visible(request, object_id)
        body = delivery.message["body"]
        return self.page(
            request,
            "delivery",
            title=f"{delivery.kind.capitalize()} to {shorten(delivery.target, 70)}",
            delivery=delivery,
            body=shorten(body if isinstance(body, str) else pretty(body), _MAX_BODY_LENGTH),
            may_resend=self.has_resend_permission(request) and not delivery.run.reverted_at,
        )

    def resend_view(self, request: HttpRequest, object_id: Any) -> HttpResponse:
        require(request, _RESEND)
        delivery = self.visible(request, object_id)
        if request.method == "POST":
            self.resend_selected(request, Delivery.objects.filter(pk=delivery.pk))
        return redirect("admin:loops_delivery_change", delivery.pk)

    @admin.action(description="Resend selected deliveries", permissions=["resend"])
    def resend_selected(self, request: HttpRequest, deliveries: QuerySet[Delivery]) -> None:
        count = refused = 0
        for delivery in deliveries.defer("message"):
            try:
                self.log_change(request, resend(delivery), "Resent.")
                count += 1
            except Conflict:
                refused += 1
        if count:
            self.message_user(request, f"{_deliveries_are(count)} being sent again.")
        if refused:
            messages.warning(request, f"{_deliveries_are(refused)} not sent again, because the run was reverted.")


def _deliveries_are(count: int) -> str:
    return f"{count:,} {'delivery is' if count == 1 else 'deliveries are'}"
