from typing import Any, cast

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import filesizeformat
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html, format_html_join

from ingest.models import Document
from ingest.uploads import MAX_UPLOAD_BYTES, accept, new_document, wait_for
from loops.models import Pipeline, Run
from stores.api.files import attachment
from stores.refusals import Refusal
from stores.templatetags.values import json_line

_WAIT_SECONDS = 5


class UploadForm(forms.Form):
    pipeline = forms.ModelChoiceField(Pipeline.objects.exclude(current=None), empty_label=None)
    file = forms.FileField(help_text="Up to 25 MB.")
    dry_run = forms.BooleanField(required=False, help_text="List what would be stored, and store nothing.")

    def clean_file(self) -> Document:
        file = self.cleaned_data["file"]
        try:
            return new_document(file.read(MAX_UPLOAD_BYTES + 1), file.name, file.content_type)
        except Refusal as refusal:
            raise forms.ValidationError(refusal.faults[0]["detail"]) from None


@admin.register(Document)
class DocumentAdmin(admin.ModelAdmin):
    list_display = ("__str__", "media_type", "file_size", "created_at")
    fields = ("download", "runs", "media_type", "file_size", "sha256", "parameters", "created_at")
    search_fields = ("filename",)
    ordering = ("-created_at",)
    show_full_result_count = False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Document]:
        return super().get_queryset(request).defer("content")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("loops.upload_to_pipeline")

    def has_module_permission(self, request: HttpRequest) -> bool:
        return super().has_module_permission(request) or self.has_add_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Document | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Document | None = None) -> bool:
        return False

    @admin.display(description="Size", ordering="size")
    def file_size(self, document: Document) -> str:
        return filesizeformat(document.size)

    def parameters(self, document: Document) -> str:
        return json_line(document.params)

    def download(self, document: Document) -> str:
        return format_html(
            '<a href="{}">{}</a>', reverse("admin:ingest_document_content", args=[document.pk]), document
        )

    def runs(self, document: Document) -> str:
        runs = Run.objects.filter(document=document.pk).select_related("pipeline").order_by("created_at")
        rows = ((reverse("admin:loops_run_change", args=[run.pk]), run, run.pipeline, run.status) for run in runs)
        return format_html_join("", '<div><a href="{0}">{1} of {2}</a> <span class="status {3}">{3}</span></div>', rows)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.content_view)
        return [path("<uuid:object_id>/content/", view, name="ingest_document_content"), *super().get_urls()]

    def content_view(self, request: HttpRequest, object_id: Any) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        document = get_object_or_404(Document, pk=object_id)
        return attachment(document.content, str(document))

    def add_view(self, request: HttpRequest, *args: Any, **options: Any) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        form = UploadForm(request.POST or None, request.FILES or None, initial=request.GET.dict())
        if form.is_valid():
            given, user = form.cleaned_data, cast(User, request.user)
            try:
                accepted = accept(given["pipeline"], given["file"], user, dry_run=given["dry_run"], here=True)
                return redirect("admin:loops_run_change", wait_for(accepted, _WAIT_SECONDS).pk)
            except Refusal as refusal:
                messages.error(request, str(refusal))
        context = {
            **self.admin_site.each_context(request),
            "opts": self.opts,
            "title": "Upload a document",
            "form": form,
        }
        return TemplateResponse(request, "admin/ingest/document/upload.html", context)
