"""Checks that each field of an invoice has the right type. Any field may be null or absent, and others may be added."""

import re
from collections.abc import Callable, Iterator
from datetime import date
from typing import Any, Literal, NamedTuple

from common.values.arithmetic import NUMBER_TYPES
from common.values.codec import describe
from common.values.paths import find
from loops.invoices.problems import Problem

# What a form takes for a field. All but numbers are stored as text.
FieldType = Literal["number", "text", "date", "currency"]


class _Type(NamedTuple):
    name: str
    accepts: Callable[[Any], bool]
    field_type: FieldType = "text"


def _is_date(value: Any) -> bool:
    try:
        return value == "" or date.fromisoformat(value).isoformat() == value
    except (TypeError, ValueError):
        return False


_NUMBER = _Type("a number", lambda value: type(value) in NUMBER_TYPES, "number")
# JSON often gives an invoice number or a SKU as a number.
_TEXT = _Type("text", lambda value: isinstance(value, str) or type(value) in NUMBER_TYPES)
_DATE = _Type("a date such as 2026-03-02", _is_date, "date")
_CURRENCY = _Type(
    "a code such as EUR",
    lambda value: isinstance(value, str) and bool(re.fullmatch("([A-Za-z]{3})?", value.strip())),
    "currency",
)
_KIND = _Type("invoice, creditNote or receipt", lambda value: value in ("invoice", "creditNote", "receipt"))
_SIGN = _Type("1 or -1", lambda value: type(value) in NUMBER_TYPES and value in (1, -1), "number")

# In these schemas a dict describes an object, and a list describes an array of its one element's type.
_PARTY = {"name": _TEXT, "taxId": _TEXT}
_LINE = {
    **dict.fromkeys(["id", "orderLine", "sku", "buyerSku", "description", "unit"], _TEXT),
    **dict.fromkeys(["quantity", "unitPrice", "baseQuantity", "adjustment", "taxRate", "amount"], _NUMBER),
}
_INVOICE = {
    "kind": _KIND,
    "sign": _SIGN,
    **dict.fromkeys(["typeCode", "number", "orderNumber", "buyerReference", "precedingInvoice"], _TEXT),
    **dict.fromkeys(["issueDate", "dueDate"], _DATE),
    "currency": _CURRENCY,
    **dict.fromkeys(["payeeAccount", "paymentTerms", "paymentReference"], _TEXT),
    "payeeAccounts": [_TEXT],
    **dict.fromkeys(["seller", "buyer"], _PARTY),
    **dict.fromkeys(["lineItemsTotal", "netTotal", "taxTotal", "total", "prepaid", "rounding", "amountDue"], _NUMBER),
    "adjustments": [{"amount": _NUMBER, "taxRate": _NUMBER, "reason": _TEXT}],
    "taxes": [{"rate": _NUMBER, "base": _NUMBER, "amount": _NUMBER}],
    "lineItems": [_LINE],
}


def check_shape(value: Any) -> Iterator[Problem]:
    """Yield an error for each field of the wrong type."""
    if not isinstance(value, dict):
        yield Problem("error", None, f"An invoice is an object, but this is {describe(value)}")
    elif value.keys().isdisjoint(_INVOICE):
        yield Problem("error", None, "This is not an invoice: it has no invoice fields, such as number or total")
    else:
        yield from _check_value(value, _INVOICE, ())
        kind, sign = value.get("kind"), value.get("sign")
        if _KIND.accepts(kind) and _SIGN.accepts(sign) and (kind == "creditNote") != (sign == -1):
            yield Problem("error", "sign", f"sign is {sign}, but kind is {kind}: only a creditNote has the sign -1")


def field_type_at(path: tuple[str | int, ...]) -> FieldType | None:
    """Return the type of the invoice's field at this path, or None if an invoice has no single value there."""
    expected = _expected_at(path)
    return expected.field_type if isinstance(expected, _Type) else None


def fields_at(path: tuple[str | int, ...]) -> list[str]:
    """List the fields of the object that an invoice has at this path, such as a line or the seller."""
    expected = _expected_at(path)
    return list(expected) if isinstance(expected, dict) else []


def _expected_at(path: tuple[str | int, ...]) -> Any:
    return find(_INVOICE, (0 if isinstance(part, int) else part for part in path))


def _check_value(value: Any, expected: Any, path: tuple[str | int, ...]) -> Iterator[Problem]:
    if isinstance(expected, _Type):
        if not expected.accepts(value):
            yield _wrong_type(value, expected.name, path)
    elif not isinstance(value, type(expected)):
        yield _wrong_type(value, "an array" if isinstance(expected, list) else "an object", path)
    elif isinstance(expected, list):
        for index, element in enumerate(value):
            yield from _check_value(element, expected[0], (*path, index))
    else:
        for key, member in value.items():
            if member is not None and key in expected:
                yield from _check_value(member, expected[key], (*path, key))


def _wrong_type(value: Any, expected: str, path: tuple[str | int, ...]) -> Problem:
    return Problem("error", ".".join(map(str, path)), f"{_name(path)} must be {expected}, but is {describe(value)}")


def _name(path: tuple[str | int, ...]) -> str:
    """Name a field for a message, counting from 1 as on paper: `amount of line 3`, or `rate of item 2 of taxes`."""
    match path:
        case ("lineItems", int(index), *inner):
            return " of ".join([*map(str, inner), f"line {index + 1}"])
        case (array, int(index), *inner):
            return " of ".join([*map(str, inner), f"item {index + 1} of {array}"])
    return ".".join(map(str, path))
