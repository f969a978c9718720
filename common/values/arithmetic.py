"""Decimal arithmetic that is exact or raises. Only division and `round_half_up` round."""

from decimal import ROUND_HALF_UP, Context, Decimal, DivisionByZero, Inexact, InvalidOperation, Overflow, Underflow

from common.values.limits import MAX_DIGITS, MAX_EXPONENT

Number = int | Decimal

# `True` is an `int` to isinstance, so callers compare types.
NUMBER_TYPES = frozenset({int, Decimal})
QUOTIENT_DIGITS = 38

_TRAPS = [DivisionByZero, InvalidOperation, Overflow, Underflow]
# Wide enough for every number that the JSON limits allow.
_EXPONENT_RANGE = MAX_DIGITS + MAX_EXPONENT
_EXACT = Context(MAX_DIGITS, Emin=-_EXPONENT_RANGE, Emax=_EXPONENT_RANGE - 1, traps=[*_TRAPS, Inexact])
_QUOTIENT = Context(QUOTIENT_DIGITS, ROUND_HALF_UP, -_EXPONENT_RANGE, _EXPONENT_RANGE - 1, traps=_TRAPS)
_ROUNDED = Context(MAX_DIGITS, ROUND_HALF_UP, -_EXPONENT_RANGE, _EXPONENT_RANGE - 1, traps=_TRAPS)
_ONE = Decimal(1)


def _unsigned_zero(number: Decimal) -> Decimal:
    return number or number.copy_abs()


def _without_exponent(number: Decimal) -> Decimal:
    """Return 1000 where Decimal would give 1.00E+3."""
    if "E+" in str(number) and number.adjusted() < MAX_DIGITS:
        number = _ROUNDED.quantize(number, _ONE)
    return _unsigned_zero(number)


def add(left: Number, right: Number) -> Decimal:
    return _EXACT.add(left, right)


def subtract(left: Number, right: Number) -> Decimal:
    return _EXACT.subtract(left, right)


def multiply(left: Number, right: Number) -> Decimal:
    return _unsigned_zero(_EXACT.multiply(left, right))


def divide(left: Number, right: Number) -> Decimal:
    if not right:
        raise ZeroDivisionError
    return _without_exponent(_QUOTIENT.divide(left, right))


def _floor_divmod(left: Number, right: Number) -> tuple[Decimal, Decimal]:
    """Divide with a remainder, rounding down as Python's integers do. Decimal itself rounds towards zero."""
    if not right:
        raise ZeroDivisionError
    quotient, rest = _EXACT.divmod(left, right)
    if rest and (rest < 0) != (right < 0):
        return subtract(quotient, 1), add(rest, right)
    return _unsigned_zero(quotient), _unsigned_zero(rest)


def floor_divide(left: Number, right: Number) -> Decimal:
    return _floor_divmod(left, right)[0]


def remainder(left: Number, right: Number) -> Decimal:
    return _floor_divmod(left, right)[1]


def power(base: Number, exponent: Number) -> Decimal:
    if not exponent:
        return _ONE
    if not base and exponent < 0:
        raise ZeroDivisionError
    # A negative power is a division, and a root has no exact value.
    is_exact = exponent > 0 and exponent == int(exponent)
    return _without_exponent((_EXACT if is_exact else _QUOTIENT).power(base, exponent))


def negate(number: Number) -> Number:
    return -number if isinstance(number, int) else _unsigned_zero(number.copy_negate())


def absolute(number: Number) -> Number:
    return negate(number) if number < 0 else number


def round_half_up(number: Number, places: int, rounding: str = ROUND_HALF_UP) -> Decimal:
    return _without_exponent(Decimal(number).quantize(_EXACT.scaleb(_ONE, -places), rounding, _ROUNDED))


def explain(error: ArithmeticError) -> str:
    """Describe an arithmetic error for a user."""
    if isinstance(error, ZeroDivisionError):
        return "Division by zero"
    return f"The result has no exact value within {MAX_DIGITS} digits; round the numbers first"
