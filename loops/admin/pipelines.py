"""The admin of pipelines: their list, the YAML page, and the routes to their other pages."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html

from common.admin import PagesAdmin, minute
from common.exceptions import Refusal, format_fault
from common.slugs import MAX_SLUG_LENGTH
from loops.admin.editor import editor_view
from loops.admin.pipeline_settings import settings_view
from loops.admin.versions import publish_view, versions_view
from loops.definitions import text
from loops.definitions.publishing import check, publish
from loops.definitions.starters import starter, starters
from loops.editor import drafts
from loops.models import Pipeline

_BLANK = """\
slug: my-pipeline
nodes:
  - {name: upload, type: upload}
  - {name: extract, type: extract}
"""


Page = Callable[[HttpRequest, Pipeline, dict[str, Any]], HttpResponse]
_PAGES: dict[str, Page] = {
    "editor": editor_view,
    "publish": publish_view,
    "versions": versions_view,
    "settings": settings_view,
}


class StartForm(forms.Form):
    """Creates a pipeline as a draft, either blank or from a starter."""

    slug = forms.SlugField(max_length=MAX_SLUG_LENGTH, help_text="Part of its upload URL, such as invoices.")
    name = forms.CharField(max_length=200, required=False, help_text="Optional.")
    start = forms.ChoiceField(
        choices=lambda: [("", "Only the upload node."), *((each.name, each.description) for each in starters())],
        required=False,
        widget=forms.RadioSelect,
        initial="",
    )

    def clean_start(self) -> Any:
        name = self.cleaned_data["start"]
        return text.load(starter(name).text.encode()) if name else drafts.BLANK


class PipelineForm(forms.ModelForm):
    """Publishes a definition that is entered as text."""

    definition = forms.CharField(
        widget=forms.Textarea({"class": "code", "rows": 32, "spellcheck": "false"}),
        help_text="YAML or JSON. A change is published at once as a new version; existing runs keep their version.",
        initial=_BLANK,
        strip=False,
    )
    based_on = forms.IntegerField(widget=forms.HiddenInput, required=False)

    class Meta:
        model = Pipeline
        fields = ()

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if current := self.instance.current:
            self.initial = {"definition": text.dump_yaml(current.definition()), "based_on": current.number}
        elif self.instance.pk:
            self.initial = {"definition": text.dump_yaml(drafts.draft_of(self.instance).definition)}

    def clean_definition(self) -> Any:
        try:
            definition = text.load(self.cleaned_data["definition"].encode())
            faults = check(definition).faults
        except Refusal as refusal:
            faults = refusal.faults
        if faults:
            raise forms.ValidationError([format_fault(fault) for fault in faults])
        if self.instance.pk and definition["slug"] != self.instance.slug:
            raise forms.ValidationError(f"The slug must stay {self.instance.slug}. For a copy, add a new pipeline.")
        if not self.instance.pk and Pipeline.objects.filter(slug=definition["slug"]).exists():
            raise forms.ValidationError(f"The pipeline {definition['slug']} already exists. Choose another slug.")
        return definition

    def clean(self) -> None:
        """Refuse to replace a version that was published after the form was opened. A second submit succeeds."""
        current = self.instance.current
        if current and self.cleaned_data.get("based_on") != current.number:
            self.data = {**dict(self.data.items()), "based_on": current.number}
            raise forms.ValidationError(
                f"Somebody has published {current} in the meantime. Publish again to replace it."
            )


@admin.register(Pipeline)
class PipelineAdmin(PagesAdmin):
    form = PipelineForm
    list_display = ("open", "name", "version", "published", "state", "runs")
    list_display_links = None
    actions = None
    search_fields = ("slug",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Pipeline]:
        return super().get_queryset(request).select_related("current")

    def get_list_display(self, request: HttpRequest) -> Any:
        return (*self.list_display, "upload") if request.user.has_perm("ingest.add_document") else self.list_display

    def get_fields(self, request: HttpRequest, obj: Pipeline | None = None) -> tuple[str, ...]:
        if obj is None:
            return ("definition",)
        editable = ("definition", "based_on") if self.has_change_permission(request, obj) else ("source",)
        return ("version", "warnings", *editable)

    readonly_fields = ("version", "warnings", "source")

    def get_urls(self) -> list[URLPattern]:
        admin_view = self.admin_site.admin_view
        pages = [
            path(f"<int:object_id>/{name}/", admin_view(partial(self.page_view, page)), name=f"loops_pipeline_{name}")
            for name, page in _PAGES.items()
        ]
        return [path("start/", admin_view(self.start_view), name="loops_pipeline_start"), *pages, *super().get_urls()]

    def page_view(self, page: Page, request: HttpRequest, object_id: int) -> HttpResponse:
        """Check the view permission, load the pipeline, and call one of the views in _PAGES."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        pipeline = get_object_or_404(self.get_queryset(request), pk=object_id)
        context = {"original": pipeline, "can_change": self.has_change_permission(request, pipeline)}
        return page(request, pipeline, self._context(request, title=str(pipeline), **context))

    def _context(self, request: HttpRequest, **more: Any) -> dict[str, Any]:
        return {**self.admin_site.each_context(request), "opts": self.opts, **more}

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        return super().add_view(request, form_url, {"start_form": StartForm()})

    def start_view(self, request: HttpRequest) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        form = StartForm(request.POST or None)
        if form.is_valid():
            try:
                pipeline = drafts.create_pipeline(**form.cleaned_data, user=cast(User, request.user))
                return redirect("admin:loops_pipeline_editor", pipeline.pk)
            except Refusal as refusal:
                form.add_error("slug", refusal.faults[0]["detail"])
        context = self._context(request, title="Add pipeline", start_form=form)
        return TemplateResponse(request, "admin/loops/pipeline/start.html", context)

    def has_delete_permission(self, request: HttpRequest, obj: Pipeline | None = None) -> bool:
        return obj is not None and obj.can_be_deleted and super().has_delete_permission(request, obj)

    def save_model(self, request: HttpRequest, obj: Pipeline, form: forms.ModelForm, change: bool) -> None:
        version = publish(form.cleaned_data["definition"], cast(User, request.user)).version
        obj.pk, obj.slug = version.pipeline_id, version.pipeline.slug
        for warning in version.warnings:
            messages.warning(request, format_fault(warning))

    def name(self, pipeline: Pipeline) -> str | None:
        return pipeline.current.options.get("name") if pipeline.current else None

    @admin.display(description="Pipeline", ordering="slug")
    def open(self, pipeline: Pipeline) -> str:
        url = reverse("admin:loops_pipeline_editor", args=[pipeline.pk])
        return format_html('<a href="{}"><strong>{}</strong></a>', url, pipeline)

    def version(self, pipeline: Pipeline) -> int | str:
        return pipeline.current.number if pipeline.current else "Not published"

    def published(self, pipeline: Pipeline) -> Any:
        return pipeline.current and minute(pipeline.current.published_at)

    def state(self, pipeline: Pipeline) -> str | None:
        return "Paused" if pipeline.paused else "Active" if pipeline.current else None

    def warnings(self, pipeline: Pipeline) -> str:
        return "\n".join(map(format_fault, pipeline.current.warnings if pipeline.current else ())) or "None"

    @admin.display(description="Definition")
    def source(self, pipeline: Pipeline) -> str:
        return format_html(
            '<pre class="value">{}</pre>', text.dump_yaml((pipeline.current and pipeline.current.definition()) or "")
        )

    @admin.display(description="")
    def runs(self, pipeline: Pipeline) -> str:
        return _link(pipeline, "Runs", "admin:loops_run_changelist", "pipeline__id__exact")

    @admin.display(description="")
    def upload(self, pipeline: Pipeline) -> str:
        return _link(pipeline, "Upload", "admin:ingest_document_add", "pipeline")


def _link(pipeline: Pipeline, label: str, page: str, parameter: str) -> str:
    url = reverse(page, query={parameter: pipeline.pk})
    return format_html('<a href="{}">{}</a>', url, label) if pipeline.current else ""
