"""Uploads from the browser. Its script sends the files one by one; without it the form sends them together."""

from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile
from django.urls import reverse

from ingest.uploads import accept, document_from
from loops.models import Pipeline, Run
from loops.runs.reading import describe_runs
from loops.runs.wording import sentence


class UploadForm(forms.Form):
    pipeline = forms.ModelChoiceField(Pipeline.objects.exclude(current=None), empty_label="Choose one")
    dry_run = forms.BooleanField(required=False, help_text="List what would be stored, and store nothing.")
    # Made up by the script for each file, so that sending it again after a lost answer starts no second run.
    key = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any, pipeline: str | None) -> None:
        pipelines = list(Pipeline.objects.exclude(current=None)[:2]) if data is None and not pipeline else []
        super().__init__(data, initial={"pipeline": pipelines[0] if len(pipelines) == 1 else pipeline})

    def start(self, file: UploadedFile, user: User) -> Run:
        """Raises a Refusal."""
        given = self.cleaned_data
        document = document_from(file)
        return accept(given["pipeline"], document, user, dry_run=given["dry_run"], idempotency_key=given["key"]).run


def outcomes(runs: list[Run]) -> list[dict[str, Any]]:
    return [
        {
            "id": str(run.id),
            "url": reverse("admin:loops_run_change", args=[run.id]),
            "status": str(run.status),
            "sentence": sentence(run, described),
        }
        for run, described in zip(runs, describe_runs(runs), strict=True)
    ]
