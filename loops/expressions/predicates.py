"""The predicates, which follow `is`. Jinja calls them tests."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from stdnum import iban, vatin

from common.values.arithmetic import NUMBER_TYPES, absolute, multiply, subtract
from common.values.codec import describe
from common.values.paths import MISSING
from loops.expressions.errors import ExpressionError
from loops.expressions.operators import COMPARISONS, require_number

_PERCENTAGE = re.compile(r" *([0-9]{1,20}(?:\.[0-9]{1,20})?) *% *")
_LONGEST_IDENTIFIER = 320


def near(value: Any, other: Any, tolerance: Any) -> bool:
    """Return whether `value` is within `tolerance` of `other`. A tolerance such as "2%" is relative to `other`."""
    distance = absolute(subtract(require_number(value, "near"), require_number(other, "near")))
    if isinstance(tolerance, str) and (percentage := _PERCENTAGE.fullmatch(tolerance)):
        return multiply(distance, 100) <= multiply(absolute(other), Decimal(percentage[1]))
    if type(tolerance) not in NUMBER_TYPES or tolerance < 0:
        raise ExpressionError(f"A tolerance is a number from 0 or a text like '2%', but this is {describe(tolerance)}")
    return distance <= tolerance


def _is_email(text: str) -> bool:
    from email_validator import EmailNotValidError, validate_email

    try:
        validate_email(text, check_deliverability=False, test_environment=True)
    except EmailNotValidError:
        return False
    return True


def _identifier(is_valid: Callable[[str], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, str) and len(value) <= _LONGEST_IDENTIFIER and is_valid(value)


def _comparison(name: str) -> Callable[[Any, Any], bool]:
    return lambda value, other: COMPARISONS[name](value, other)


_COMPARISON_NAMES = {
    "eq": ["eq", "equalto", "=="],
    "ne": ["ne", "!="],
    "lt": ["lt", "lessthan", "<"],
    "lteq": ["le", "<="],
    "gt": ["gt", "greaterthan", ">"],
    "gteq": ["ge", ">="],
    "in": ["in"],
}

# The only tests that accept a missing value.
PRESENCE: dict[str, Callable[..., bool]] = {
    "defined": lambda value: value is not MISSING,
    "undefined": lambda value: value is MISSING,
}

PREDICATES: dict[str, Callable[..., bool]] = {
    **PRESENCE,
    "none": lambda value: value is None,
    "null": lambda value: value is None,
    "true": lambda value: value is True,
    "false": lambda value: value is False,
    "number": lambda value: type(value) in NUMBER_TYPES,
    "string": lambda value: isinstance(value, str),
    "email": _identifier(_is_email),
    "iban": _identifier(lambda text: iban.is_valid(text, check_country=False)),
    "vat_id": _identifier(vatin.is_valid),
    "near": near,
    **{spelling: _comparison(name) for name, spellings in _COMPARISON_NAMES.items() for spelling in spellings},
}
