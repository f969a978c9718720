from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html

from stores.models import Store

_PAGE_SIZE = 100


class EntrySearch(forms.Form):
    key = forms.CharField(required=False, strip=False, empty_value=None)
    run = forms.UUIDField(required=False, widget=forms.HiddenInput)
    reverted = forms.BooleanField(required=False, label="Reverted entries")
    before = forms.IntegerField(required=False)


@admin.register(Store)
class StoreAdmin(admin.ModelAdmin):
    list_display = ("slug", "entries", "max_entries_per_key", "max_age_days")
    fields = ("slug", "entries", "max_entries_per_key", "max_age_days")
    search_fields = ("slug",)

    def get_readonly_fields(self, request: HttpRequest, obj: Store | None = None) -> tuple[str, ...]:
        # Published pipelines name a Store by its slug, and never change.
        return ("slug", "entries") if obj else ("entries",)

    def has_delete_permission(self, request: HttpRequest, obj: Store | None = None) -> bool:
        return False

    @admin.display(ordering="entry_count")
    def entries(self, store: Store) -> str:
        if store.pk is None:
            return "None yet"
        url = reverse("admin:stores_store_entries", args=[store.slug])
        return format_html('<a href="{}">{} entries</a>', url, f"{store.entry_count:,}")

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.entries_view)
        return [path("<slug:slug>/entries/", view, name="stores_store_entries"), *super().get_urls()]

    def entries_view(self, request: HttpRequest, slug: str) -> HttpResponse:
        if not request.user.has_perm("stores.view_entry"):
            raise PermissionDenied
        store, form = get_object_or_404(Store, slug=slug), EntrySearch(request.GET)
        found: list[Any] = []
        if form.is_valid():
            asked = form.cleaned_data
            entries = store.select_entries(asked["key"], asked["run"], asked["reverted"]).order_by("-position")
            found = list(
                (entries.filter(position__lt=asked["before"]) if asked["before"] else entries)[: _PAGE_SIZE + 1]
            )
        context = {
            **self.admin_site.each_context(request),
            "opts": self.opts,
            "title": f"Entries of {store}",
            "store": store,
            "form": form,
            "entries": found[:_PAGE_SIZE],
            "older": found[_PAGE_SIZE - 1].position if len(found) > _PAGE_SIZE else None,
        }
        return TemplateResponse(request, "admin/stores/store/entries.html", context)
