"""Documents belong to the app above this one, which registers its model here so that pages can name them."""

from collections.abc import Sequence
from typing import Any

from django.db import connection
from django.db.models import BooleanField, F, Func, Model, QuerySet, Value

_registered: list[type[Model]] = []


def register_documents(model: type[Model]) -> None:
    _registered[:] = [model]


def add_filenames(runs: Sequence[Any]) -> None:
    """Gives each run its `filename`. As a subquery it would be looked up for every row before the page, too."""
    documents = _registered[0]._default_manager.filter(pk__in=[run.document for run in runs])
    filenames = dict(documents.values_list("pk", "filename"))
    for run in runs:
        run.filename = filenames.get(run.document, "")


def documents_named(text: str) -> QuerySet[Any, Any]:
    """`icontains` would hide the column's statistics, and a word that all names have would be planned as a rare one."""
    pattern = Value(f"%{connection.ops.prep_for_like_query(text)}%")
    matches = Func(F("filename"), pattern, function="", arg_joiner=" ILIKE ", output_field=BooleanField())
    return _registered[0]._default_manager.filter(matches).values("pk")
