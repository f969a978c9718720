from typing import Any, cast

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from loops.definitions import text
from loops.definitions.publishing import check, publish
from loops.models import Pipeline
from stores.refusals import Refusal, sentence

_BLANK = """\
slug: my-pipeline
nodes:
  - {name: upload, type: upload}
  - {name: extract, type: extract}
edges:
  - {from: upload, to: extract}
"""


class PipelineForm(forms.ModelForm):
    definition = forms.CharField(
        widget=forms.Textarea({"class": "code", "rows": 32, "spellcheck": "false"}),
        help_text="YAML or JSON. Saving a change publishes a new version; runs keep the one they began with.",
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

    def clean_definition(self) -> Any:
        try:
            definition = text.load(self.cleaned_data["definition"].encode())
            faults = check(definition).faults
        except Refusal as refusal:
            faults = refusal.faults
        if faults:
            raise forms.ValidationError([sentence(fault) for fault in faults])
        if self.instance.pk and definition["slug"] != self.instance.slug:
            raise forms.ValidationError(f"The slug must stay {self.instance.slug}. For a copy, add a new pipeline.")
        if not self.instance.pk and Pipeline.objects.filter(slug=definition["slug"]).exists():
            raise forms.ValidationError(f"There is a pipeline {definition['slug']} already. Choose another slug.")
        return definition

    def clean(self) -> None:
        current = self.instance.current
        if current and self.cleaned_data.get("based_on") != current.number:
            self.data = {**dict(self.data.items()), "based_on": current.number}
            raise forms.ValidationError(f"Somebody has published {current} meanwhile. Save again to replace it.")


@admin.register(Pipeline)
class PipelineAdmin(admin.ModelAdmin):
    form = PipelineForm
    list_display = ("slug", "name", "version", "published", "links")
    search_fields = ("slug",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Pipeline]:
        return super().get_queryset(request).select_related("current")

    def get_fields(self, request: HttpRequest, obj: Pipeline | None = None) -> tuple[str, ...]:
        if obj is None:
            return ("definition",)
        editable = ("definition", "based_on") if self.has_change_permission(request, obj) else ("source",)
        return ("version", "links", "warnings", *editable)

    readonly_fields = ("version", "links", "warnings", "source")

    def has_delete_permission(self, request: HttpRequest, obj: Pipeline | None = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Pipeline, form: forms.ModelForm, change: bool) -> None:
        version = publish(form.cleaned_data["definition"], cast(User, request.user)).version
        obj.pk, obj.slug = version.pipeline_id, version.pipeline.slug
        for warning in version.warnings:
            messages.warning(request, sentence(warning))

    def name(self, pipeline: Pipeline) -> str | None:
        return pipeline.current.options.get("name") if pipeline.current else None

    def version(self, pipeline: Pipeline) -> int | None:
        return pipeline.current.number if pipeline.current else None

    def published(self, pipeline: Pipeline) -> Any:
        return pipeline.current and pipeline.current.published_at

    def warnings(self, pipeline: Pipeline) -> str:
        return "\n".join(map(sentence, pipeline.current.warnings if pipeline.current else ())) or "None"

    @admin.display(description="Definition")
    def source(self, pipeline: Pipeline) -> str:
        return format_html(
            '<pre class="value">{}</pre>', pipeline.current and text.dump_yaml(pipeline.current.definition())
        )

    @admin.display(description="Go to")
    def links(self, pipeline: Pipeline) -> str:
        return format_html(
            '<a href="{0}?pipeline__id__exact={2}">Runs</a> · <a href="{1}?pipeline={2}">Upload</a>',
            reverse("admin:loops_run_changelist"),
            reverse("admin:ingest_document_add"),
            pipeline.pk,
        )
