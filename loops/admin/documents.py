"""Documents belong to the app above this one, which registers its model here so that pages can name them."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Model, QuerySet

_registered: list[Any] = []


def register_documents(model: type[Model]) -> None:
    _registered[:] = [model]


def add_filenames(runs: Sequence[Any]) -> None:
    """Gives each run its `filename`. As a subquery it would be looked up for every row before the page, too."""
    documents = _registered[0].objects.filter(pk__in=[run.document for run in runs])
    filenames = dict(documents.values_list("pk", "filename"))
    for run in runs:
        run.filename = filenames.get(run.document, "")


def documents_named(text: str) -> QuerySet[Any, Any]:
    return _registered[0].objects.filter(_registered[0].name_has(text)).values("pk")
