"""Decodes bytes into text. chardet detects the encoding, choosing between Unicode and one legacy code page."""

import re
from typing import NamedTuple

from ingest.readers.reading import Notes, UnreadableDocument

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
# A few accented letters are not enough to tell code pages apart, so the locale's language selects the one to try.
_CODE_PAGES = {
    **dict.fromkeys(["pl", "cs", "sk", "hu", "sl", "hr", "ro"], "cp1250"),
    **dict.fromkeys(["ru", "uk", "bg"], "cp1251"),
    **dict.fromkeys(["lt", "lv"], "cp1257"),
    "el": "cp1253",
    "tr": "cp1254",
    "ja": "cp932",
}
_DEFAULT_CODE_PAGE = "cp1252"
# Signs that text in another code page was read as Windows-1252: a symbol or a capital inside a word, or a word made
# only of accented letters.
_GARBLED = re.compile(r"[a-zA-Z][ƒ„†‡ˆ‰˜Ÿ¢¤¥¦¨¬¯±³¸¹¼¾¿][a-z]|[a-z][À-ÖØ-ÞŠŽŸŒƒ¹]|[À-ÿ]{4}")  # noqa: RUF001


class Decoded(NamedTuple):
    """A file's text, and the encoding in which it was read."""

    text: str
    encoding: str
    # A sentence to add to error messages if the encoding was guessed. Otherwise empty.
    hint: str


def decode(
    content: bytes, notes: Notes, encoding: str | None = None, locale: str | None = None, is_declared: bool = False
) -> Decoded:
    """Decode a file in the given encoding, or else in the detected one.

    `is_declared` means that the file names its own encoding, as an HTML page can. Then any encoding is considered.
    """
    code_page = _CODE_PAGES.get(re.split("[-_]", locale or "")[0], _DEFAULT_CODE_PAGE)
    used = encoding or _detect(content, code_page, is_declared)
    try:
        text = content.decode(used).removeprefix("\ufeff")
    except UnicodeError as error:
        place = f" at byte {error.start:,}" if isinstance(error, UnicodeDecodeError) else ""
        raise UnreadableDocument(f"The file is binary, or is not {used} text{place}. Check `encoding`.") from None
    hint = ""
    if used == code_page and not (encoding or is_declared or text.isascii()):
        hint = f"The text is not Unicode, and was read as {used}. If letters look wrong, set `encoding` or `locale`."
        if code_page == _DEFAULT_CODE_PAGE and _GARBLED.search(text):
            notes.warn(hint)
    return Decoded(text, used.lower(), hint)


def _detect(content: bytes, code_page: str, is_declared: bool) -> str:
    import chardet

    encoding = chardet.detect(
        content,
        max_bytes=len(content) + 1,
        include_encodings=None if is_declared else [*_UNICODE, code_page],
        no_match_encoding=code_page,
        prefer_superset=is_declared,
        compat_names=False,
    )["encoding"]
    if not encoding:
        raise UnreadableDocument("The file is binary, and its format is not supported. If it is text, set `encoding`.")
    return encoding
