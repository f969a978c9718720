"""The page that imports a file into a Store. It is in this app because the readers are."""

import uuid
from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django_htmx.http import HttpResponseClientRedirect

from common.admin import require
from common.values.codec import fingerprint
from ingest.imports import read_import
from ingest.readers.reading import UnreadableDocument
from ingest.readers.tables.options import TableOptions
from ingest.uploads import MAX_UPLOAD_BYTES, too_large
from loops.admin.runs.entries import add_origins
from loops.admin.totals import totals_over
from loops.runs.wording import entries
from stores.admin.stores import StoreAdmin
from stores.imports import import_entries
from stores.models import Store

_PREVIEWED = 10


class ImportForm(forms.Form):
    file = forms.FileField(
        help_text="CSV, XLSX, XLS, XLSB, ODS or HTML, up to 25 MB: an export of a Store, or any table."
    )
    key_column = forms.CharField(
        required=False, help_text="Else the column “key”, or the first. The others make the value."
    )
    text_columns = forms.CharField(
        label="Keep as text", required=False, help_text="Columns whose digits are no numbers, separated by commas."
    )
    locale = forms.ChoiceField(
        choices=[("", "As the table shows"), ("en_US", "1,234.56"), ("de_DE", "1.234,56")],
        required=False,
        help_text="Settles numbers such as 1,234.",
    )
    sheet = forms.CharField(required=False, help_text="Its name, if the workbook has several.")
    header_row = forms.IntegerField(
        min_value=0, required=False, help_text="headerRow: its number, if it is misjudged. 0 if there is none."
    )
    footer_rows = forms.IntegerField(
        min_value=0, required=False, help_text="footerRows: how many of the last rows to drop. 0 keeps them all."
    )
    # Whoever clicks again on the same page, because the answer was lost, imports nothing twice.
    visit = forms.UUIDField(initial=uuid.uuid4, required=False, widget=forms.HiddenInput)

    def clean(self) -> None:
        if self.errors:
            return
        given = self.cleaned_data
        if given["file"].size > MAX_UPLOAD_BYTES:
            raise forms.ValidationError(too_large().faults[0]["detail"])
        options = TableOptions.model_validate(
            {"sheet": given["sheet"] or None, "headerRow": given["header_row"], "footerRows": given["footer_rows"]}
        )
        try:
            self.found = read_import(
                given["file"].read(), given["key_column"], given["text_columns"], given["locale"] or None, options
            )
        except UnreadableDocument as error:
            raise forms.ValidationError(str(error)) from None
        # Only what the preview has shown is imported.
        self.fingerprint = fingerprint(self.found.entries)


admin.site.unregister(Store)


@admin.register(Store)
class ImportingStoreAdmin(StoreAdmin):
    add_origins = staticmethod(add_origins)
    totals_over = staticmethod(totals_over)

    def get_urls(self) -> list[URLPattern]:
        return [self.route("<slug:slug>/import/", self.import_view, "import"), *super().get_urls()]

    def import_view(self, request: HttpRequest, slug: str) -> HttpResponse:
        require(request, "stores.add_entry")
        store = get_object_or_404(Store, slug=slug)
        form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
        if form.is_valid() and request.POST.get("confirmed") == form.fingerprint:
            key = f"{visit} {form.fingerprint}" if (visit := form.cleaned_data["visit"]) else ""
            count = import_entries(store, form.found.entries, key, request.user.pk)
            done = f"Imported {entries(count)} from {form.cleaned_data['file'].name}."
            self.log_change(request, store, done)
            messages.success(request, done)
            leave: Callable[[str], Any] = HttpResponseClientRedirect if "HX-Request" in request.headers else redirect
            return leave(reverse("admin:stores_store_entries", args=[slug]))
        first = form.found.entries[:_PREVIEWED] if form.is_valid() else []
        return self.page(request, "import", title=f"Import into {store}", store=store, form=form, first=first)
