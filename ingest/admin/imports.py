"""The admin page that imports a file into a Store. It lives in this app because it needs the readers."""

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

_PREVIEW_ENTRIES = 10


class ImportForm(forms.Form):
    """Reads the uploaded file. A valid form has the result in `parsed`, and a hash of its entries in `fingerprint`."""

    file = forms.FileField(
        help_text="CSV, XLSX, XLS, XLSB, ODS or HTML, up to 25 MB: an export of a Store, or any table."
    )
    key_column = forms.CharField(
        required=False, help_text="By default the column “key”, or else the first. The other columns make up the value."
    )
    text_columns = forms.CharField(
        label="Keep as text",
        required=False,
        help_text="Columns of codes that only look like numbers, separated by commas.",
    )
    locale = forms.ChoiceField(
        choices=[("", "Detect from the table"), ("en_US", "1,234.56"), ("de_DE", "1.234,56")],
        required=False,
        help_text="Decides how to read ambiguous numbers such as 1,234.",
    )
    sheet = forms.CharField(required=False, help_text="The sheet's name, if the workbook has several.")
    header_row = forms.IntegerField(
        min_value=0,
        required=False,
        help_text="headerRow: the row's number, if it is detected wrongly. 0 if there is no header.",
    )
    footer_rows = forms.IntegerField(
        min_value=0, required=False, help_text="footerRows: how many of the last rows to drop. 0 keeps them all."
    )
    # Identifies this page load, so that submitting it again after a lost response imports nothing twice.
    visit = forms.UUIDField(initial=uuid.uuid4, required=False, widget=forms.HiddenInput)

    def clean(self) -> None:
        if self.errors:
            return
        data = self.cleaned_data
        if data["file"].size > MAX_UPLOAD_BYTES:
            raise forms.ValidationError(too_large().faults[0]["detail"])
        options = TableOptions.model_validate(
            {"sheet": data["sheet"] or None, "headerRow": data["header_row"], "footerRows": data["footer_rows"]}
        )
        try:
            self.parsed = read_import(
                data["file"].read(), data["key_column"], data["text_columns"], data["locale"] or None, options
            )
        except UnreadableDocument as error:
            raise forms.ValidationError(str(error)) from None
        # The confirmation must send this back, so that only what the preview showed is imported.
        self.fingerprint = fingerprint(self.parsed.entries)


admin.site.unregister(Store)


@admin.register(Store)
class ImportingStoreAdmin(StoreAdmin):
    """The Store admin, extended with the features that need the apps above `stores`."""

    add_origins = staticmethod(add_origins)
    totals_over = staticmethod(totals_over)

    def get_urls(self) -> list[URLPattern]:
        return [self.route("<slug:slug>/import/", self.import_view, "import"), *super().get_urls()]

    def import_view(self, request: HttpRequest, slug: str) -> HttpResponse:
        """Preview the entries in a posted file, and import them once the user confirms."""
        require(request, "stores.add_entry")
        store = get_object_or_404(Store, slug=slug)
        form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
        if form.is_valid() and request.POST.get("confirmed") == form.fingerprint:
            key = f"{visit} {form.fingerprint}" if (visit := form.cleaned_data["visit"]) else ""
            count = import_entries(store, form.parsed.entries, key, request.user.pk)
            message = f"Imported {entries(count)} from {form.cleaned_data['file'].name}."
            self.log_change(request, store, message)
            messages.success(request, message)
            redirect_to: Callable[[str], Any] = (
                HttpResponseClientRedirect if "HX-Request" in request.headers else redirect
            )
            return redirect_to(reverse("admin:stores_store_entries", args=[slug]))
        first = form.parsed.entries[:_PREVIEW_ENTRIES] if form.is_valid() else []
        return self.page(request, "import", title=f"Import into {store}", store=store, form=form, first=first)
