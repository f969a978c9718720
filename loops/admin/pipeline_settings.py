"""The settings page of a pipeline, where it is paused and its retention is set."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from loops.models import Pipeline


class SettingsForm(forms.ModelForm):
    class Meta:
        model = Pipeline
        fields = ("paused", "retention_days")


def settings_view(request: HttpRequest, pipeline: Pipeline, context: dict[str, Any]) -> HttpResponse:
    is_post = request.method == "POST"
    if is_post and not context["can_change"]:
        raise PermissionDenied
    form = SettingsForm(request.POST if is_post else None, initial=forms.model_to_dict(pipeline))
    if form.is_valid():
        pipeline.change_settings(form.cleaned_data)
        messages.success(request, f"Saved. {pipeline} {'is paused' if pipeline.paused else 'accepts documents'}.")
        return redirect("admin:loops_pipeline_settings", pipeline.pk)
    for field in form.fields.values():
        field.disabled = not context["can_change"]
    context |= {"title": f"Settings of {pipeline}", "form": form}
    return TemplateResponse(request, "admin/loops/pipeline/settings.html", context)
