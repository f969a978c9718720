"""The JSON codec of every boundary. Numbers are `int` or `Decimal`, never `float`."""

import hashlib
import json
import re
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from common.values.limits import find_excess

encode = msgspec.json.Encoder(decimal_format="number").encode
# For JSON that `encode` wrote. Anybody else's goes through `parse`.
decode = msgspec.json.Decoder(float_hook=Decimal).decode
# A Decimal takes 104 bytes, so the millions of short numbers that an upload can hold share them.
_shared_decimal = lru_cache(4096)(Decimal)
_decode_sharing = msgspec.json.Decoder(float_hook=_shared_decimal).decode

NUL_WARNING = "The document has NUL in its text; it is read as U+FFFD."

_KINDS = {str: "text", bool: "true or false", int: "a number", Decimal: "a number", list: "an array", dict: "an object"}
# Escaped backslashes are matched too, so that the text `\\u0000` is left alone.
_NUL_ESCAPE = re.compile(rb"\\\\|\\u0000")


class BadJSON(ValueError):
    pass


class JSONPastLimits(BadJSON):
    pass


class Parsed(NamedTuple):
    value: Any
    had_nul: bool


def decode_text(content: bytes) -> str:
    """UTF-8, -16 or -32, with or without a byte order mark."""
    return content.decode(json.detect_encoding(content))


def parse(content: bytes) -> Parsed:
    """Reads JSON from outside, within the limits. NUL, which PostgreSQL cannot hold, becomes U+FFFD."""
    try:
        raw = decode_text(content).encode()
    except UnicodeError as error:
        raise BadJSON(f"The JSON is not Unicode text: {error}.") from None
    if not raw.strip():
        raise BadJSON("The JSON is empty.")
    clean = _NUL_ESCAPE.sub(lambda m: m[0].replace(b"0000", b"FFFD"), raw) if b"\\u0000" in raw else raw
    try:
        value = _decode_sharing(clean)
    except (RecursionError, ArithmeticError, msgspec.ValidationError):
        _refuse_excess(clean)
        raise BadJSON("The JSON is too deep, or has a number that is too large.") from None
    except msgspec.DecodeError as error:
        raise BadJSON(_explain(str(error), clean)) from None
    finally:
        # A number that is about to be refused can have megabytes.
        _shared_decimal.cache_clear()
    _refuse_excess(clean)
    return Parsed(value, clean != raw)


def _refuse_excess(raw: bytes) -> None:
    if excess := find_excess(raw):
        raise JSONPastLimits(f"The JSON {excess.cause} at {_place(raw, excess.offset)}.") from None


def _explain(message: str, raw: bytes) -> str:
    if found := re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", message):
        return f"The JSON is malformed at {_place(raw, int(found[2]))}: {found[1]}."
    return f"The JSON is cut short or malformed: it ends unexpectedly at {_place(raw, len(raw))}."


def _place(raw: bytes, offset: int) -> str:
    line = raw.count(b"\n", 0, offset) + 1
    column = len(raw[raw.rfind(b"\n", 0, offset) + 1 : offset].decode(errors="ignore")) + 1
    return f"line {line}, column {column}"


def fingerprint(value: Any) -> str:
    """The same for a value and for its record, from which a `-0` comes back as `0`."""
    return hashlib.sha256(encode(decode(encode(value)))).hexdigest()


def pretty(value: Any) -> str:
    return msgspec.json.format(encode(value), indent=2).decode()


def as_text(value: Any) -> str:
    """A value as it reads inside longer text."""
    if isinstance(value, str):
        return value
    if isinstance(value, Decimal):
        return f"{value:f}"
    return "" if value is None else encode(value).decode()


def kind_of(value: Any) -> str:
    return _KINDS.get(type(value), "null")


def shorten(text: str, length: int = 60) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def printable(text: str, filler: str) -> str:
    return "".join(character if character.isprintable() else filler for character in text)


def describe(value: Any) -> str:
    """A value as an error message names it, such as `text ("007")`."""
    if isinstance(value, bool) or value is None:
        return encode(value).decode()
    if isinstance(value, list | dict):
        return kind_of(value)
    shown = encode(shorten(value)).decode() if isinstance(value, str) else shorten(as_text(value))
    return f"{kind_of(value)} ({shown})"
