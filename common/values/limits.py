"""How deep and how large JSON may be, checked on its bytes so that ordinary documents pay little."""

import re
from itertools import accumulate
from operator import indexOf
from typing import NamedTuple

import re2

MEGABYTE = 1024 * 1024
MAX_VALUE_BYTES = 25 * MEGABYTE
MAX_DEPTH = 64
MAX_DIGITS = 100
MAX_EXPONENT = 100

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_ONE_KIND_OF_BRACKET = bytes.maketrans(b"{}", b"[]")
_NUMBER_SHAPE = bytes.maketrans(b"123456789.E+", b"0000000000e-")
_LONG_EXPONENT = re.compile(rb"0e-?000")
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
# Each passes over all that is harmless in one match: a loop over the tokens of 25 MB would take half a minute.
_NEXT_BRACKET = rb'(?:[^"\[\]{}]++|%b)*+[\[\]{}]' % _STRING
# Not with `re`, which needs a look-ahead here, and before Python 3.11.5 loses its place after one in a `*+`.
_UP_TO_A_LONG_NUMBER = re2.compile(
    rb'(?:[^"0-9.]|"(?:[^"\\]|\\.)*"|[0-9.]{1,%d}(?:[eE][-+]?0*(?:[0-9]{1,2}|%d))?[^"0-9.eE])*'
    % (MAX_DIGITS, MAX_EXPONENT)
)
_NUMBER = re.compile(rb"([0-9.]+)(?:[eE][-+]?0*([0-9]+))?")
_DEPTH_CHANGE = {ord("["): 1, ord("]"): -1}


class Excess(NamedTuple):
    cause: str
    offset: int


def _brackets(raw: bytes) -> bytes:
    """Those outside of strings."""
    marks = raw.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_ONE_KIND_OF_BRACKET, _NOT_STRUCTURE)
    return b"".join(marks.replace(b'""', b"").split(b'"')[::2])


def is_deeper_than(levels: int, raw: bytes) -> bool:
    brackets = _brackets(raw)
    if b"[" * (levels + 1) in brackets:
        return True
    # Each round peels the innermost level.
    for _ in range(levels):
        if not brackets:
            return False
        brackets = brackets.replace(b"[]", b"")
    return bool(brackets)


def find_excess(raw: bytes) -> Excess | None:
    if is_deeper_than(MAX_DEPTH, raw) and (excess := _find_depth(raw)):
        return excess
    shape = raw.translate(_NUMBER_SHAPE)
    return _find_number(raw) if b"0" * (MAX_DIGITS + 1) in shape or _LONG_EXPONENT.search(shape) else None


def _find_depth(raw: bytes) -> Excess | None:
    """None where the brackets only fail to pair."""
    try:
        count = indexOf(accumulate(map(_DEPTH_CHANGE.__getitem__, _brackets(raw))), MAX_DEPTH + 1) + 1
    except ValueError:
        return None
    found = re.match(rb"(?:%b){%d}+" % (_NEXT_BRACKET, count), raw)
    return found and Excess(f"is more than {MAX_DEPTH} levels deep", found.end() - 1)


def _find_number(raw: bytes) -> Excess | None:
    offset = 0
    while found := _NUMBER.match(raw, _UP_TO_A_LONG_NUMBER.match(raw, offset).end()):
        (digits, exponent), offset = found.groups(), found.end()
        if len(digits.removeprefix(b"0.").replace(b".", b"")) > MAX_DIGITS:
            return Excess(f"has a number of more than {MAX_DIGITS} digits", found.start(1))
        if exponent and int(exponent[:4]) > MAX_EXPONENT:
            return Excess(f"has a number whose exponent is beyond {MAX_EXPONENT}", found.start(1))
    return None
