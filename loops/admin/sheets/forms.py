"""The form with which a sheet is edited."""

import hashlib
from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import QueryDict
from django.template.defaultfilters import pluralize
from pydantic import ValidationError

from common.admin import parse_number
from common.values.codec import encode, shorten
from loops.admin.sheets.display import PAGE_LINES, Page, page_of
from loops.admin.sheets.sheet import MAX_NEW_ROWS, Changes, Marks, Sheet
from loops.nodes.review.edits import ALL_FIELDS, EditableFields
from loops.runs.origins import Origins

_MAX_QUOTE_LENGTH = 20_000


def with_quote(refusal: str, posted: Mapping[str, Any]) -> str:
    """Add to a refusal the changes that were posted with a sheet, because the next page cannot show them in place."""
    try:
        changes = Changes.model_validate_json(posted.get("changes") or "{}")
    except ValidationError:
        return refusal
    entered = [f"“{cell.text}” in {cell.label or 'a cell'}" for cell in changes.cells.values()]
    if count := len(changes.removed):
        entered.append(f"the removal of {count:,} line{pluralize(count)}")
    return f"{refusal} Not saved: {shorten('; '.join(entered), _MAX_QUOTE_LENGTH)}." if entered else refusal


class SheetForm(forms.Form):
    """Corrects a value.

    All changes are sent in one field, so that a long table cannot reach Django's limit on the number of fields.
    """

    changes = forms.CharField(required=False, strip=False)
    # The fingerprint of the value that the page showed.
    basis = forms.CharField(required=False)

    def __init__(
        self,
        data: QueryDict | None,
        value: Any,
        marks: Marks,
        locale: str | None,
        fields: EditableFields = ALL_FIELDS,
        origins: Origins | None = None,
    ) -> None:
        super().__init__(data)
        self.locale, self.editable = locale, bool(fields.paths)
        self.sheet = Sheet(value, marks, fields=fields, origins=origins)
        # Cells are identified by position, so changes are valid only for the value that they were made to.
        self.fingerprint = hashlib.sha256(encode([value, list(marks)])).hexdigest()
        self._page_number = parse_number(self.data.get("page"))

    @property
    def is_navigation(self) -> bool:
        """Whether the form was submitted only to turn the page or add a line."""
        return "page" in self.data or "add_to" in self.data

    def clean(self) -> None:
        if self.cleaned_data.get("basis") != self.fingerprint:
            cause = "The values have changed since you opened this page. These are the new ones."
            raise forms.ValidationError(with_quote(cause, self.data))
        try:
            if self.editable:
                self.sheet.changes = Changes.model_validate_json(self.cleaned_data.get("changes", "?") or "{}")
        except ValidationError:
            raise forms.ValidationError("The changes could not be read. Please make them again.") from None
        if self.is_navigation:
            self._add_line(parse_number(self.data.get("add_to")))
            return
        self.cleaned_data["value"] = self.sheet.corrected(self.locale)
        if self.sheet.errors:
            raise forms.ValidationError(list(self.sheet.errors.values())[:10])

    def _add_line(self, table: int | None) -> None:
        if table is not None and table < len(self.sheet.layout.tables):
            added = self.sheet.changes.added
            added[table] = min(added.get(table, 0) + 1, MAX_NEW_ROWS)
            places = (at for at, line in enumerate(self.sheet.lines()) if line.table and line.table.number == table)
            self._page_number = max(places) // PAGE_LINES + 1

    @property
    def is_changed(self) -> bool:
        return encode(self.cleaned_data["value"]) != encode(self.sheet.layout.value)

    def page(self) -> Page:
        return page_of(self.sheet, self._page_number, editable=self.editable)
