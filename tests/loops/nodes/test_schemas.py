from decimal import Decimal
from types import SimpleNamespace

import pytest

from loops.nodes.schemas import JSONSchema

OBJECTS = {"type": "array", "items": {"type": "object"}}
LINES = [{"sku": "a" * 20}] * 10_000


def violations(schema, value):
    """Return the violations, and the most errors that the library built at once, including those inside others."""
    checker, counts = JSONSchema(schema), []
    real = checker._validator

    def iter_errors(part):
        errors = list(real.iter_errors(part))
        counts.append(len(errors) + sum(len(inner) for each in errors for inner in getattr(each.kind, "context", ())))
        return errors

    checker._validator = SimpleNamespace(is_valid=real.is_valid, iter_errors=iter_errors)
    return list(checker.violations(value)), max(counts)


@pytest.mark.parametrize("good", [0, 10_000])
def test_a_value_that_is_wrong_throughout_is_checked_only_until_the_list_is_full(good):
    found, most = violations({"properties": {"lines": OBJECTS}}, {"lines": LINES[:good] + [1] * 50_000})
    assert [field for field, _ in found] == [f"lines.{good + n}" for n in range(1_000)] + [None]
    assert most < 10_000


def test_the_same_holds_inside_an_alternative():
    found, most = violations(
        {"properties": {"lines": {"anyOf": [OBJECTS, {"type": "null"}]}}}, {"lines": ["a" * 40] * 20_000}
    )
    assert (found[0][0], most < 10_000) == ("lines", True)


def test_a_large_value_with_few_violations_has_exactly_those():
    lines = OBJECTS | {"minItems": 10_000, "contains": {"const": {}}}
    schema = {"required": ["lines", "more", "total"], "properties": {"lines": lines, "more": lines}}
    found, _ = violations(schema, {"lines": [1, *LINES, {}], "more": [*LINES, {}, 2], "total": 1})
    assert [field for field, _ in found] == ["lines.0", "more.10001"]


def test_a_field_that_a_large_value_lacks_is_named():
    found, _ = violations({"required": ["total", "number"]}, {"lines": LINES * 2, "total": 1})
    assert [field for field, _ in found] == ["number", None]


def test_a_message_shows_a_decimal_with_its_digits():
    assert violations(OBJECTS, [Decimal("1.50")])[0] == [("0", '0: a number (1.50) is not of type "object"')]
