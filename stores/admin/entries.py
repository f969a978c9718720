"""A page of a Store's entries: the newest, those of a key or a run, or the keys that a search finds."""

from typing import Any

from django import forms

from common.templatetags.values import kind
from stores.admin.chart import chart_of
from stores.keys import stored_form
from stores.models import Entry, Store
from stores.search import newest_of_keys

PAGE_SIZE = 100
_MAX_COLUMNS = 8


class EntrySearch(forms.Form):
    q = forms.CharField(required=False)
    key = forms.CharField(required=False, strip=False, empty_value=None)
    run = forms.UUIDField(required=False)
    reverted = forms.BooleanField(required=False)
    field = forms.CharField(required=False, strip=False)
    # Where the previous page ended: a position, or in a search a key.
    before = forms.IntegerField(required=False, min_value=0, max_value=2**62)
    after = forms.CharField(required=False, strip=False)


def entries_page(store: Store, asked: dict[str, Any]) -> dict[str, Any]:
    if asked["q"]:
        found = newest_of_keys(store, asked["q"], PAGE_SIZE + 1, asked["after"], asked["reverted"])
    else:
        found = _newest(store, asked)
    entries = found[:PAGE_SIZE]
    columns = _columns(entries)
    return {
        "columns": [(name, kind(entries[0].value.get(name))) for name in columns],
        "rows": [(entry, _cells(entry.value, columns)) for entry in entries],
        "last": entries[-1] if len(found) > PAGE_SIZE else None,
        "chart": chart_of(entries[::-1], asked["field"]) if asked["key"] and not asked["q"] else None,
    }


def _newest(store: Store, asked: dict[str, Any]) -> list[Entry]:
    entries = store.select_entries(None, asked["run"], asked["reverted"]).order_by("-position")
    if key := stored_form(asked["key"] or ""):
        # A range and not `=`, as in stores.questions, so that the key's index is used.
        entries = entries.filter(key__range=(key, key)).order_by("-key", "-position")
    if asked["before"]:
        entries = entries.filter(position__lt=asked["before"])
    return list(entries[: PAGE_SIZE + 1])


def _columns(entries: list[Entry]) -> list[str]:
    """The values' fields, if they are objects with few enough."""
    if not all(isinstance(entry.value, dict) for entry in entries):
        return []
    names = list({name: None for entry in entries for name in entry.value})
    return names if len(names) <= _MAX_COLUMNS else []


def _cells(value: Any, columns: list[str]) -> list[Any]:
    return [value.get(name, "") for name in columns] if columns else [value]
