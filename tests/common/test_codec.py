from decimal import Decimal

import pytest
from hypothesis import given

from common.values.codec import BadJSON, JSONExceedsLimits, encode, parse
from common.values.limits import is_deeper_than
from tests.support.strategies import json_values


def test_numbers_keep_their_digits_and_objects_their_order():
    raw = b'{"z":19.90,"a":12345678901234567890123,"m":"007"}'
    assert encode(parse(raw).value) == raw
    assert parse(b"0.1").value == Decimal("0.1")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_json_is_read_as_editors_and_shells_save_it(encoding):
    assert parse('{"name": "Müsli"}\r\n'.encode(encoding)).value == {"name": "Müsli"}


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        (b'{\n  "a": NaN\n}', "line 2, column 8"),
        (b'{"a": [1,', "cut short"),
        (b'{"a": 1,}', "line 1, column 9"),
        (b" \n", "empty"),
        (b'{"a": "M\xfcsli"}', "not Unicode"),
    ],
)
def test_a_fault_is_named_with_its_place(raw, words):
    with pytest.raises(BadJSON, match=words):
        parse(raw)


@pytest.mark.parametrize(
    ("within", "past"),
    [
        (b"[" * 64 + b"]" * 64, b"[" * 65 + b"]" * 65),
        (b'{"a":' * 64 + b"1" + b"}" * 64, b'{"a":' * 100_000 + b"1" + b"}" * 100_000),
        (b"9" * 100, b"9" * 101),
        (b"-0." + b"9" * 100, b"9" * 50 + b"." + b"9" * 51),
        (b'"' + b"9" * 5000 + b'"', b"9" * 5000),
        (b"1e100", b"1e101"),
        (b"1E-0100", b"1E-101"),
        (b'"1e999"', b"1e99999999999999999999999"),
    ],
    ids=lambda raw: raw[:12].decode(),
)
def test_each_limit_holds_from_both_sides(within, past):
    assert encode(parse(within).value)
    with pytest.raises(JSONExceedsLimits, match="line 1, column"):
        parse(past)


def test_nul_is_replaced_but_an_escaped_backslash_is_not_taken_for_it():
    assert parse(rb'{"a\u0000": "b\\\u0000"}') == ({"a\ufffd": "b\\\ufffd"}, True)
    assert parse(rb'"C:\\u0000"') == ("C:\\u0000", False)


def depth(value):
    members = value.values() if isinstance(value, dict) else value
    return 1 + max(map(depth, members), default=0) if isinstance(value, dict | list) else 0


@given(json_values)
def test_depth_is_told_from_bytes_whatever_the_strings_hold(value):
    wrapped = ['"[{', value, "\\", "]]"]
    assert is_deeper_than(depth(wrapped) - 1, encode(wrapped))
    assert not is_deeper_than(depth(wrapped), encode(wrapped))


def test_repeated_numbers_share_their_memory_and_keep_their_zeros():
    numbers = parse(b"[1.5,1.50,1.5]").value
    assert (encode(numbers), numbers[0] is numbers[2]) == (b"[1.5,1.50,1.5]", True)
