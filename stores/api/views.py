from typing import Annotated, Any
from uuid import UUID

from django.shortcuts import get_object_or_404
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from stores.api.base import Body, Endpoint, PageQuery
from stores.models import MAX_DAYS, MAX_SLUG_LENGTH, Entry, Store, is_slug
from stores.refusals import Refusal
from stores.values.times import timestamp
from stores.writes import import_entries


class StoreBody(Body):
    max_entries_per_key: Annotated[int, Field(ge=1, le=10**9)] | None = None
    max_age_days: Annotated[int, Field(ge=1, le=MAX_DAYS)] | None = None
    # What GET gives, PUT takes.
    slug: str | None = None
    entry_count: int | None = None


class EntryQuery(PageQuery):
    key: str | None = None
    run: UUID | None = None
    reverted: bool = False


def describe_store(store: Store) -> dict[str, Any]:
    return {
        "slug": store.slug,
        "maxEntriesPerKey": store.max_entries_per_key,
        "maxAgeDays": store.max_age_days,
        "entryCount": store.entry_count,
    }


def describe_entry(entry: Entry) -> dict[str, Any]:
    return {
        "key": entry.key,
        "value": entry.value,
        "createdAt": timestamp(entry.created_at),
        "run": entry.run,
        "itemIndex": entry.item_index,
    }


class StoreList(Endpoint):
    needs = {"GET": ("stores.view_store",)}

    def get(self, request: Request) -> Response:
        return self.page(
            Store.objects.all(), "slug", self.query(PageQuery), lambda rows: list(map(describe_store, rows))
        )


class StoreDetail(Endpoint):
    needs = {"GET": ("stores.view_store",), "PUT": ("stores.change_store",)}

    def get(self, request: Request, slug: str) -> Response:
        return Response(describe_store(get_object_or_404(Store, slug=slug)))

    def put(self, request: Request, slug: str) -> Response:
        body = self.body(StoreBody)
        if not is_slug(slug):
            raise Refusal("invalid_request", f"A slug has 1 to {MAX_SLUG_LENGTH} ASCII letters, digits, - and _.")
        if body.slug not in (None, slug):
            raise Refusal("invalid_request", "The slug in the body differs from the one in the URL.")
        store, is_new = Store.objects.update_or_create(slug=slug, defaults=body.model_dump(include=set(Store.SETTINGS)))
        return Response(describe_store(store), 201 if is_new else 200)


class Entries(Endpoint):
    needs = {"GET": ("stores.view_entry",), "POST": ("stores.add_entry",)}

    def get(self, request: Request, slug: str) -> Response:
        query = self.query(EntryQuery)
        entries = get_object_or_404(Store, slug=slug).select_entries(query.key, query.run, query.reverted)
        return self.page(entries, "position", query, lambda rows: list(map(describe_entry, rows)))

    def post(self, request: Request, slug: str) -> Response:
        return Response({"committed": import_entries(get_object_or_404(Store, slug=slug), self.json())}, 201)
