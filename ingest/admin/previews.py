"""An uploaded file as something that is safe to show inside a page."""

from typing import Any

from ingest.models import Document
from stores.values.codec import Parsed, pretty

_MAX_CHARACTERS = 200_000


def preview_of(document: Document) -> dict[str, Any]:
    if isinstance(document.json, Parsed):
        text = pretty(document.json.value)
    else:
        text = bytes(document.content)[: 4 * _MAX_CHARACTERS].decode(errors="replace")
    return {"text": text[:_MAX_CHARACTERS], "is_cut": len(text) > _MAX_CHARACTERS}
