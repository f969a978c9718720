"""The filters for numbers."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP
from typing import Any

from common.values.arithmetic import NUMBER_TYPES, Number, absolute, round_half_up
from common.values.codec import describe
from loops.expressions.amounts import read_local_amount
from loops.expressions.errors import ExpressionError
from loops.expressions.filters.registry import register
from loops.expressions.filters.text import require_text
from loops.expressions.locales import find_locale
from loops.expressions.operators import require_integer, require_number

_ROUNDINGS = {"common": ROUND_HALF_UP, "ceil": ROUND_CEILING, "floor": ROUND_FLOOR}


@register
def abs_(value: Any) -> Number:
    return absolute(require_number(value, "abs"))


@register
def round_(value: Any, precision: Any = 0, method: Any = "common") -> Number:
    rounding = _ROUNDINGS.get(require_text(method, "round"))
    if not rounding:
        raise ExpressionError(f"round supports the methods {', '.join(_ROUNDINGS)}, but got {describe(method)}")
    return round_half_up(require_number(value, "round"), require_integer(precision, "round"), rounding)


@register
def number(value: Any, locale: Any = None) -> Number | None:
    if value is None or type(value) in NUMBER_TYPES:
        return value
    if name := require_text(locale, "number") if locale else None:
        find_locale(name)  # An unknown locale fails at once, not at the first ambiguous amount.
    return read_local_amount(require_text(value, "number"), name)
