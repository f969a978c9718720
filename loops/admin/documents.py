"""Documents belong to the app above this one, which registers its model here so that pages can name them."""

from typing import Any

from django.db.models import Model, OuterRef, QuerySet, Subquery

_registered: list[type[Model]] = []


def register_documents(model: type[Model]) -> None:
    _registered[:] = [model]


def filename_of(field: str) -> Subquery:
    """Of the document whose id is in this field."""
    return Subquery(_registered[0]._default_manager.filter(pk=OuterRef(field)).values("filename"))


def documents_named(text: str) -> QuerySet[Any, Any]:
    return _registered[0]._default_manager.filter(filename__icontains=text).values("pk")
