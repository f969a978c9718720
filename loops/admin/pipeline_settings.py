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
    """Posts the values that the page showed too, so that `changed_data` lists only what this user has changed."""

    class Meta:
        model = Pipeline
        fields = ("paused", "retention_days")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for field in self.fields.values():
            field.show_hidden_initial = True

    def changed_by_others(self) -> list[str]:
        """List the settings whose saved value is neither the one that the page showed nor the one that it posts."""
        return [
            field.name
            for field in self
            if field.field.has_changed(field.initial, self.data.get(field.html_initial_name))
            and field.field.has_changed(field.initial, field.data)
        ]

    def clean(self) -> None:
        """Refuse to replace a value that the user has not seen. A second submit replaces it."""
        for name in set(self.changed_data).intersection(self.changed_by_others()):
            field = self[name]
            self.data = {**self.data, field.html_initial_name: field.initial}
            change = "emptied this" if field.initial is None else f"set this to {field.initial}"
            self.add_error(name, f"Somebody has {change} in the meantime. Save again to replace it.")

    def show_changes_of_others(self) -> None:
        """Before the form is shown again, bring the settings that this user has not changed up to date."""
        for field in self:
            if field.name not in self.changed_data:
                self.data = {**self.data, field.name: field.initial, field.html_initial_name: field.initial}


def settings_view(request: HttpRequest, pipeline: Pipeline, context: dict[str, Any]) -> HttpResponse:
    is_post = request.method == "POST"
    if is_post and not context["can_change"]:
        raise PermissionDenied
    form = SettingsForm(request.POST.dict() if is_post else None, initial=forms.model_to_dict(pipeline))
    if form.is_valid():
        pipeline.change_settings({name: form.cleaned_data[name] for name in form.changed_data})
        messages.success(request, f"Saved. {pipeline} {'is paused' if pipeline.paused else 'accepts documents'}.")
        for name in form.changed_by_others():
            messages.warning(request, f"Somebody has changed “{form[name].label}” in the meantime. That was kept.")
        return redirect("admin:loops_pipeline_settings", pipeline.pk)
    if is_post:
        form.show_changes_of_others()
    for field in form.fields.values():
        field.disabled = not context["can_change"]
    context |= {"title": f"Settings of {pipeline}", "form": form}
    return TemplateResponse(request, "admin/loops/pipeline/settings.html", context)
