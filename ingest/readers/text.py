"""A document's bytes as text. chardet tells the encoding, by a byte order mark, a declaration or the letters."""

from typing import NamedTuple

import chardet

from ingest.readers.reading import Notes, UnreadableDocument

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
# Below this confidence, chardet has gone by the letters alone.
_SURE = 0.95


class Decoded(NamedTuple):
    text: str
    encoding: str
    # The warning, if the encoding is a guess.
    doubt: str


def decode(content: bytes, notes: Notes, encoding: str | None = None, code_pages: list[str] | None = None) -> Decoded:
    """`code_pages` are all that come into question beside Unicode, the expected one first."""
    doubt = ""
    if not encoding:
        among = code_pages and _UNICODE + code_pages
        found = chardet.detect(
            content, max_bytes=len(content) + 1, include_encodings=among, no_match_encoding=None, compat_names=False
        )
        # It names none for a short text with a control character.
        encoding = found["encoding"] or "utf-8"
        if found["confidence"] < _SURE and encoding not in _UNICODE + (code_pages or [])[:1]:
            advice = "set `encoding`" if code_pages else "save the file as UTF-8"
            doubt = f"The text was read as {encoding}. If letters look wrong, {advice}."
            notes.warn(doubt)
    try:
        return Decoded(content.decode(encoding).removeprefix("\ufeff"), encoding.lower(), doubt)
    except UnicodeError as error:
        place = f" at byte {error.start:,}" if isinstance(error, UnicodeDecodeError) else ""
        raise UnreadableDocument(f"The file is binary, or no {encoding} text{place}.") from None
