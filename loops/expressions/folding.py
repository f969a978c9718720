"""Reduces a name or a reference number to a form in which its spellings are equal."""

import re
import unicodedata
from functools import lru_cache

from anyascii import anyascii

# The accents of Latin, Greek and Cyrillic. The marks of other scripts, such as Hindi vowels, tell words apart.
_ACCENTS = range(0x300, 0x370)
_MINUS_SIGN = "\N{MINUS SIGN}"
_LEADING_ZEROS = re.compile(r"(?<![0-9])0+(?=[0-9])")
_SEPARATORS = re.compile("-+")
_SEPARATOR_NOT_BETWEEN_DIGITS = re.compile(r"(?<![0-9])-|-(?![0-9])")


def fold_text(text: str) -> str:
    """Drop case, accents, spaces, punctuation and leading zeros.

    A dash stays between two numbers, so that `1-12` and `11-2` differ. Stores keep the result in their keys, so a
    change to it hides earlier entries from a search for duplicates.
    """
    decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    plain = _SEPARATORS.sub("-", "".join(map(_fold_character, decomposed)))
    return unicodedata.normalize("NFC", _LEADING_ZEROS.sub("", _SEPARATOR_NOT_BETWEEN_DIGITS.sub("", plain)))


@lru_cache(maxsize=4096)
def _fold_character(character: str) -> str:
    """Map a separator to a dash, an accent or invisible character to nothing, and others to ASCII if possible."""
    category = unicodedata.category(character)
    if ord(character) in _ACCENTS or category == "Cf":
        return ""
    if category[0] in "PZ" or category == "Cc" or character == _MINUS_SIGN:
        return "-"
    if category == "Nd":
        return str(unicodedata.decimal(character))
    # Unicode does not split ø, ł or æ into a letter and an accent.
    if unicodedata.name(character, "").startswith("LATIN "):
        return "".join(filter(str.isalnum, anyascii(character))).lower() or character
    return character
