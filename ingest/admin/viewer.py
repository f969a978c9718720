"""Supplies the viewer that shows a document's pages beside the fields of a review or a correction."""

from typing import Any

from django import forms
from django.http import QueryDict

from ingest.admin.picked_words import choices_for, join_words
from ingest.models import Document
from ingest.pages import saved_pages_of
from ingest.readers.pages.sources.child import count_pages
from ingest.readers.pages.sources.limits import MAX_PAGES
from ingest.readers.pages.words import Word
from ingest.readers.reading import UnreadableDocument
from ingest.readers.recognition import has_pages
from loops.expressions.locales import Unreadable, find_locale

# viewer/main.js has the same limit, which keeps its URLs short.
_MAX_PICKED_WORDS = 300


def build_viewer(document: Document) -> dict[str, Any] | None:
    """Build the context of `admin/ingest/document/viewer.html`. Return None if the document has no pages to show."""
    count = len(saved_pages_of(document) or ()) or _count_unread_pages(bytes(document.content))
    numbers = range(1, min(count, MAX_PAGES) + 1)
    return {"document": document.pk, "numbers": numbers, "is_cut": count > MAX_PAGES} if count else None


def _count_unread_pages(content: bytes) -> int:
    """Count the pages of a file whose words no run has needed, such as a PDF with an embedded invoice."""
    try:
        return count_pages(content) if has_pages(content) else 0
    except UnreadableDocument:
        return 0


def words_on(document: Document, number: int) -> list[Word]:
    """Return the words of a page, counted from 1. There are none unless a run has read the pages."""
    pages = saved_pages_of(document) or []
    return pages[number - 1].words if 1 <= number <= len(pages) else []


class PickForm(forms.Form):
    """The words that a person has picked on a page, and the field that they are meant for."""

    # Their positions in the page's list of words.
    words = forms.RegexField(rf"^[0-9]{{1,6}}(,[0-9]{{1,6}}){{0,{_MAX_PICKED_WORDS - 1}}}$")
    type = forms.CharField(required=False)
    locale = forms.CharField(required=False, max_length=50)

    def __init__(self, data: QueryDict, page: list[Word]) -> None:
        super().__init__(data)
        self.page = page

    def clean_words(self) -> list[Word]:
        try:
            return [self.page[int(index)] for index in self.cleaned_data["words"].split(",")]
        except IndexError:
            raise forms.ValidationError("The page has no such word.") from None

    def clean_locale(self) -> str | None:
        try:
            return name if (name := self.cleaned_data["locale"]) and find_locale(name) else None
        except Unreadable as error:
            raise forms.ValidationError(f"{error}.") from None

    def answer(self) -> dict[str, Any]:
        """Return the printed text with what it can mean, or with the reason why it does not fit the field."""
        text, data = join_words(self.cleaned_data["words"]), self.cleaned_data
        try:
            choices = choices_for(text, data["type"], data["locale"], self.page)
        except Unreadable as error:
            return {"printed": text, "choices": [], "refusal": f"{error}."}
        return {"printed": text, "choices": [choice._asdict() for choice in choices]}
