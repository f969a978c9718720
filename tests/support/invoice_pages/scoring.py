"""Compares a reading with the values that a generated invoice prints."""

import re
from collections import Counter
from decimal import Decimal
from typing import Any

from tests.support.invoice_pages import GeneratedInvoice

_SUMS = ("netTotal", "taxTotal", "total")
_TEXTS = ("number", "issueDate", "currency", "payeeAccount")


def header_fields(invoice: GeneratedInvoice, read: dict[str, Any]) -> dict[str, bool | None]:
    """Say of each printed header field whether it was read right, or with None that it was left null."""
    pairs = {key: (invoice.truth[key], read[key]) for key in (*_SUMS, *_TEXTS)}
    pairs["seller.taxId"] = (invoice.truth["seller"]["taxId"], read["seller"]["taxId"])
    return {
        key: None if got is None else _comparable(got) == _comparable(printed)
        for key, (printed, got) in pairs.items()
        if printed is not None
    }


def has_exact_lines(invoice: GeneratedInvoice, read: dict[str, Any]) -> bool:
    """Return whether the lines have the printed amounts. A discount in a row of its own may be part of its item."""
    printed = [line["amount"] for line in invoice.truth["lineItems"]]
    joined: list[Decimal] = []
    for amount in printed:
        if joined and amount * joined[-1] < 0:
            joined[-1] += amount
        else:
            joined.append(amount)
    return _sizes(line["amount"] for line in read["lineItems"]) in (_sizes(printed), _sizes(joined))


def wrong_amounts(invoice: GeneratedInvoice, read: dict[str, Any]) -> list[str]:
    """Name the sums that were read with another value than was printed, and the lines if they were."""
    wrong = [key for key, is_right in header_fields(invoice, read).items() if key in _SUMS and is_right is False]
    # If the row with the exact total is lost, the rounded one is the only total on the page.
    if invoice.truth["rounding"] and read["total"] == read["amountDue"] == invoice.truth["amountDue"]:
        wrong = [key for key in wrong if key != "total"]
    return wrong + ([] if has_exact_lines(invoice, read) else ["lineItems"])


def _sizes(amounts: Any) -> Counter[Decimal]:
    return Counter(abs(amount) for amount in amounts)


def _comparable(value: Any) -> Any:
    # A credit note's signs are turned, and a Swiss VAT id is given without the name of the tax.
    return abs(value) if isinstance(value, Decimal) else re.sub(r"\W|MWST$", "", value)
