"""The form that issues or changes an API key."""

import uuid
from datetime import datetime
from typing import Any

from django import forms
from django.utils import timezone

from common.forms import ChangesOnlyForm
from lineloop.models import ApiKey
from loops.contract.report import suggestion
from loops.models import Pipeline


class ApiKeyForm(ChangesOnlyForm):
    """Refuses settings with which a key would never work. Those that a key already has may stay."""

    # Identifies this page load, so that sending it again issues no second key.
    visit = forms.UUIDField(initial=uuid.uuid4, required=False, widget=forms.HiddenInput)

    class Meta:
        model = ApiKey
        fields = ("user", "pipelines", "expires_at")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if self.instance.pk:
            del self.fields["visit"]

    def clean_pipelines(self) -> list[str]:
        slugs, known = self.cleaned_data["pipelines"], list(Pipeline.objects.values_list("slug", flat=True))
        unknown = [slug for slug in slugs if slug not in known and slug not in self.instance.pipelines]
        if unknown and "pipelines" in self.changed_data:
            raise forms.ValidationError([f"There is no pipeline {slug}{suggestion(slug, known)}" for slug in unknown])
        return slugs

    def clean_expires_at(self) -> datetime | None:
        moment = self.cleaned_data["expires_at"]
        if moment and "expires_at" in self.changed_data and moment <= timezone.now():
            raise forms.ValidationError(f"This time has passed. It is now {timezone.localtime():%Y-%m-%d %H:%M %Z}.")
        return moment
