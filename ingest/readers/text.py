"""Turns bytes into text. chardet tells the encoding, by a byte order mark, a declaration or the letters."""

import re
from typing import NamedTuple

import chardet

from ingest.readers.reading import Notes, UnreadableDocument

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
_WESTERN = "cp1252"
# A few accented letters cannot tell code pages apart, so the locale names the one to expect.
_CODE_PAGES = {
    **dict.fromkeys(["pl", "cs", "sk", "hu", "sl", "hr", "ro"], "cp1250"),
    **dict.fromkeys(["ru", "uk", "bg"], "cp1251"),
    "ja": "cp932",
}
# For the same reason, these are candidates only where a file has bytes that Western text hardly ever has: the
# accents of Mac Roman, or a whole word outside ASCII.
_RARE_CODE_PAGES = ["mac-roman", "cp1251", "cp932"]
_NOT_WESTERN = re.compile(rb"[\x81-\x83\x87-\x8b\x8d-\x90\x9a\x9d\x9f]|[\xc0-\xff]{3}")


class Decoded(NamedTuple):
    text: str
    encoding: str
    # The warning, if the encoding is an unexpected one.
    doubt: str


def decode(
    content: bytes, notes: Notes, encoding: str | None = None, locale: str | None = None, is_declared: bool = False
) -> Decoded:
    """Decode a file in the given encoding, or else in the detected one.

    `is_declared` says that the file names its encoding, as an HTML page can, so that any is a candidate.
    """
    doubt = ""
    if not encoding:
        expected = _CODE_PAGES.get(re.split("[-_]", locale or "")[0], _WESTERN)
        rare = _RARE_CODE_PAGES if expected == _WESTERN and _NOT_WESTERN.search(content) else []
        encoding = chardet.detect(
            content,
            max_bytes=len(content) + 1,
            include_encodings=None if is_declared else [*_UNICODE, expected, *rare],
            no_match_encoding=expected,
            prefer_superset=is_declared,
            compat_names=False,
        )["encoding"]
        if not encoding:
            raise UnreadableDocument("The file is binary, and of no known format. If it is text, set `encoding`.")
        if encoding in rare and not is_declared:
            doubt = f"The text was read as {encoding}. If letters look wrong, set `encoding`."
            notes.warn(doubt)
    try:
        return Decoded(content.decode(encoding).removeprefix("\ufeff"), encoding.lower(), doubt)
    except UnicodeError as error:
        place = f" at byte {error.start:,}" if isinstance(error, UnicodeDecodeError) else ""
        raise UnreadableDocument(f"The file is binary, or no {encoding} text{place}. Check `encoding`.") from None
