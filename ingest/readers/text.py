"""Turns bytes into text. chardet tells the encoding, among Unicode and one code page."""

import re
from typing import NamedTuple

import chardet

from ingest.readers.reading import Notes, UnreadableDocument

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
# A few accented letters cannot tell code pages apart, so the locale names the only one to expect.
_CODE_PAGES = {
    **dict.fromkeys(["pl", "cs", "sk", "hu", "sl", "hr", "ro"], "cp1250"),
    **dict.fromkeys(["ru", "uk", "bg"], "cp1251"),
    **dict.fromkeys(["lt", "lv"], "cp1257"),
    "el": "cp1253",
    "tr": "cp1254",
    "ja": "cp932",
}
_WESTERN = "cp1252"
# What other code pages look like in Windows-1252: a symbol or a capital inside a word, or a word of accents alone.
_GARBLED = re.compile(r"[a-zA-Z][ƒ„†‡ˆ‰˜Ÿ¢¤¥¦¨¬¯±³¸¹¼¾¿][a-z]|[a-z][À-ÖØ-ÞŠŽŸŒƒ¹]|[À-ÿ]{4}")  # noqa: RUF001


class Decoded(NamedTuple):
    text: str
    encoding: str
    # What to add to a refusal, if the encoding is a guess.
    doubt: str


def decode(
    content: bytes, notes: Notes, encoding: str | None = None, locale: str | None = None, is_declared: bool = False
) -> Decoded:
    """Decode a file in the given encoding, or else in the detected one.

    `is_declared` says that the file names its encoding, as an HTML page can, so that any is a candidate.
    """
    code_page = _CODE_PAGES.get(re.split("[-_]", locale or "")[0], _WESTERN)
    used = encoding or _detect(content, code_page, is_declared)
    try:
        text = content.decode(used).removeprefix("\ufeff")
    except UnicodeError as error:
        place = f" at byte {error.start:,}" if isinstance(error, UnicodeDecodeError) else ""
        raise UnreadableDocument(f"The file is binary, or no {used} text{place}. Check `encoding`.") from None
    doubt = ""
    if used == code_page and not (encoding or is_declared or text.isascii()):
        doubt = f"The text is not Unicode, and was read as {used}. If letters look wrong, set `encoding` or `locale`."
        if code_page == _WESTERN and _GARBLED.search(text):
            notes.warn(doubt)
    return Decoded(text, used.lower(), doubt)


def _detect(content: bytes, code_page: str, is_declared: bool) -> str:
    encoding = chardet.detect(
        content,
        max_bytes=len(content) + 1,
        include_encodings=None if is_declared else [*_UNICODE, code_page],
        no_match_encoding=code_page,
        prefer_superset=is_declared,
        compat_names=False,
    )["encoding"]
    if not encoding:
        raise UnreadableDocument("The file is binary, and of no known format. If it is text, set `encoding`.")
    return encoding
