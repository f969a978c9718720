"""Why a reading is not proved."""

from typing import NamedTuple

from common.values.codec import shorten
from ingest.readers.pages.invoice.figures import Figure
from ingest.readers.pages.invoice.vocabulary import Label


class Doubt(NamedTuple):
    # The path of the field to look at, if there is one.
    field: str | None
    message: str


def quote(label: Label, figure: Figure) -> str:
    """Name a figure by the text beside it, so that a person finds it on the page."""
    name = shorten(" ".join(label.text.split()).strip(" :"))
    return f"{figure.text} ({name!r})" if name else figure.text
