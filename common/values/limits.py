"""The limits on JSON's size, depth and numbers. They are checked on the bytes, which is cheap for normal documents."""

import re
from itertools import accumulate
from operator import indexOf
from typing import NamedTuple

import re2

MEGABYTE = 1024 * 1024
MAX_VALUE_BYTES = 25 * MEGABYTE
MAX_DEPTH = 64
# Each takes up to 200 bytes of memory, for as few as 2 of JSON.
MAX_CONTAINERS = 3_000_000
MAX_DIGITS = 100
MAX_EXPONENT = 100

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_ONE_KIND_OF_BRACKET = bytes.maketrans(b"{}", b"[]")
_NUMBER_SHAPE = bytes.maketrans(b"123456789.E+", b"0000000000e-")
_LONG_EXPONENT = re.compile(rb"0e-?000")
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
# The next two patterns skip all harmless text in one match. A loop over the tokens of 25 MB would take half a minute.
_NEXT_BRACKET = rb'(?:[^"\[\]{}]++|%b)*+[\[\]{}]' % _STRING
# This uses RE2. `re` would need a look-ahead inside `*+`, after which it loses its position before Python 3.11.5.
_UP_TO_A_LONG_NUMBER = re2.compile(
    rb'(?:[^"0-9.]|"(?:[^"\\]|\\.)*"|[0-9.]{1,%d}(?:[eE][-+]?0*(?:[0-9]{1,2}|%d))?[^"0-9.eE])*'
    % (MAX_DIGITS, MAX_EXPONENT)
)
_NUMBER = re.compile(rb"([0-9.]+)(?:[eE][-+]?0*([0-9]+))?")
_DEPTH_CHANGE = {ord("["): 1, ord("]"): -1}


class Excess(NamedTuple):
    """A limit that the JSON exceeds, as the predicate of a sentence, and the byte offset where it does."""

    cause: str
    offset: int


def _brackets(raw: bytes) -> bytes:
    """Return the brackets that are outside of strings, with braces turned into square brackets."""
    marks = raw.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_ONE_KIND_OF_BRACKET, _NOT_STRUCTURE)
    return b"".join(marks.replace(b'""', b"").split(b'"')[::2])


def is_deeper_than(levels: int, raw: bytes) -> bool:
    """Return whether the JSON is nested more than `levels` deep. Unbalanced brackets also give True."""
    brackets = _brackets(raw)
    if b"[" * (levels + 1) in brackets:
        return True
    # Each round removes the innermost level.
    for _ in range(levels):
        if not brackets:
            return False
        brackets = brackets.replace(b"[]", b"")
    return bool(brackets)


def has_too_many_containers(raw: bytes) -> bool:
    """Return whether the JSON has more than `MAX_CONTAINERS` arrays and objects."""
    return len(raw) > 2 * MAX_CONTAINERS and _brackets(raw).count(b"[") > MAX_CONTAINERS


def find_excess(raw: bytes) -> Excess | None:
    """Find a place where the JSON exceeds the limit on depth or on numbers."""
    if is_deeper_than(MAX_DEPTH, raw) and (excess := _find_depth(raw)):
        return excess
    shape = raw.translate(_NUMBER_SHAPE)
    return _find_number(raw) if b"0" * (MAX_DIGITS + 1) in shape or _LONG_EXPONENT.search(shape) else None


def _find_depth(raw: bytes) -> Excess | None:
    """Find where the nesting gets too deep. Return None if the brackets are merely unbalanced."""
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
