"""What the upload page says about each file."""

from typing import Any

from django.http import HttpRequest
from django.urls import reverse

from common.admin import minute
from ingest.models import Document
from loops.admin.runs.filters import runs_of
from loops.models import Run
from loops.runs.reading import describe_runs
from loops.runs.wording import state_of


def describe_outcomes(runs: list[Run]) -> list[dict[str, Any]]:
    """Describe each run for the page's script."""
    return [
        {
            "id": str(state.run.id),
            "url": _url(state.run),
            "status": state.status,
            "label": state.label,
            "classes": state.classes,
            "sentence": state.sentence,
        }
        for state in map(state_of, runs, describe_runs(runs))
    ]


def describe_duplicate(request: HttpRequest, run: Run) -> dict[str, str] | None:
    """Describe the latest earlier run of the same file that has stored something, or still may."""
    same = Document.objects.filter(sha256__in=Document.objects.filter(pk=run.document).values("sha256"))
    earlier = runs_of(request).filter(document__in=same.values("pk"), created_at__lt=run.created_at)
    counting = earlier.filter(dry_run=False, reverted_at=None).exclude(
        status__in=(Run.Status.FAILED, Run.Status.CANCELLED), committed=0
    )
    if not (found := counting.select_related("pipeline").order_by("created_at").last()):
        return None
    text = f"The same file was uploaded to {found.pipeline} on {minute(found.created_at)}. {state_of(found).sentence}"
    return {"url": _url(found), "text": text}


def _url(run: Run) -> str:
    return reverse("admin:loops_run_change", args=[run.id])
