"""How deep and how large JSON may be, checked on its bytes so that ordinary documents pay little."""

import re
from typing import NamedTuple

MEGABYTE = 1024 * 1024
MAX_VALUE_BYTES = 25 * MEGABYTE
MAX_DEPTH = 64
MAX_DIGITS = 100
MAX_EXPONENT = 100

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_ONE_KIND_OF_BRACKET = bytes.maketrans(b"{}", b"[]")
_NUMBER_SHAPE = bytes.maketrans(b"123456789.E+", b"0000000000e-")
_LONG_EXPONENT = re.compile(rb"0e-?000")
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])|([0-9.]++)(?:[eE][-+]?0*([0-9]+))?')


class Excess(NamedTuple):
    cause: str
    offset: int


def is_deeper_than(levels: int, raw: bytes) -> bool:
    marks = raw.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_ONE_KIND_OF_BRACKET, _NOT_STRUCTURE)
    brackets = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    # Each round peels the innermost level.
    for _ in range(levels):
        if not brackets:
            return False
        brackets = brackets.replace(b"[]", b"")
    return bool(brackets)


def find_excess(raw: bytes) -> Excess | None:
    shape = raw.translate(_NUMBER_SHAPE)
    if b"0" * (MAX_DIGITS + 1) in shape or _LONG_EXPONENT.search(shape) or is_deeper_than(MAX_DEPTH, raw):
        return _scan(raw)
    return None


def _scan(raw: bytes) -> Excess | None:
    depth = 0
    for token in _TOKEN.finditer(raw):
        if token.lastindex is None:
            continue
        opens, closes, digits, exponent = token.groups()
        depth += bool(opens) - bool(closes)
        if depth > MAX_DEPTH:
            return Excess(f"is more than {MAX_DEPTH} levels deep", token.start())
        if digits and len(digits.removeprefix(b"0.").replace(b".", b"")) > MAX_DIGITS:
            return Excess(f"has a number of more than {MAX_DIGITS} digits", token.start())
        if exponent and int(exponent[:4]) > MAX_EXPONENT:
            return Excess(f"has a number whose exponent is beyond {MAX_EXPONENT}", token.start())
    return None
