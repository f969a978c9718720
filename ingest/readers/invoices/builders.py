"""Builds the standard invoice structure.

Every reader returns these keys in this order. A value that the file does not state is null.
"""

import re
from collections.abc import Iterable
from typing import Any

from common.values.arithmetic import Number

_HEADER_KEYS = (
    "kind", "typeCode", "sign", "number", "issueDate", "dueDate", "currency", "orderNumber", "buyerReference",
    "precedingInvoice", "payeeAccount", "payeeAccounts", "paymentTerms", "paymentReference", "seller", "buyer",
    "lineItemsTotal", "adjustments", "netTotal", "taxTotal", "taxes", "total", "prepaid", "rounding", "amountDue",
    "lineItems",
)  # fmt: skip
_LINE_KEYS = (
    "id", "orderLine", "sku", "buyerSku", "description", "quantity", "unit", "unitPrice", "baseQuantity", "adjustment",
    "taxRate", "amount", "confidence",
)  # fmt: skip
_REFERENCES = ("orderNumber", "buyerReference", "precedingInvoice", "paymentReference")
# The document types of UNTDID 1001 that EN 16931 counts as credit notes.
_CREDIT_NOTE_CODES = frozenset("81 83 261 262 296 308 381 396 420 458 502 503 532".split())  # noqa: SIM905
# Peppol requires `NA` where an element is mandatory but the seller has no value for it.
_NOT_APPLICABLE = re.compile(r"n[./]?a\.?|-+", re.IGNORECASE)


def build_invoice(kind: str, accounts: Iterable[str | None], **fields: Any) -> dict[str, Any]:
    """Build an invoice. `accounts` are the payee's bank accounts, the preferred one first."""
    distinct: dict[str, str] = {}
    for account in filter(None, map(_without_placeholder, accounts)):
        distinct.setdefault("".join(account.upper().split()), account)
    derived = {
        "kind": kind,
        "sign": -1 if kind == "creditNote" else 1,
        "payeeAccount": next(iter(distinct.values()), None),
        "payeeAccounts": list(distinct.values()),
    }
    references = {key: _without_placeholder(fields.get(key)) for key in _REFERENCES}
    return dict.fromkeys(_HEADER_KEYS) | derived | fields | references


def build_line_item(**fields: Any) -> dict[str, Any]:
    return dict.fromkeys(_LINE_KEYS) | fields | {"orderLine": _without_placeholder(fields.get("orderLine"))}


def build_adjustment(
    amount: Number | None, tax_rate: Number | None = None, reason: str | None = None
) -> dict[str, Any]:
    """Build an invoice-level charge, or an allowance if the amount is negative."""
    return {"amount": amount, "taxRate": tax_rate, "reason": reason}


def build_party(name: str | None, tax_ids: Iterable[str | None]) -> dict[str, Any]:
    """Build a seller or buyer, using the first of `tax_ids` that is a real id.

    Peppol puts fixed phrases in that field, such as `Godkänd för F-skatt`, and some senders put a row of zeros.
    Different sellers with the same placeholder would be mistaken for one.
    """
    return {"name": name, "taxId": next((each for each in tax_ids if each and re.search("[1-9]", each)), None)}


def _without_placeholder(text: str | None) -> str | None:
    """Return the text, or None if it is a placeholder such as `N/A`."""
    return None if text is None or _NOT_APPLICABLE.fullmatch(text) else text


def kind_of_code(type_code: str | None) -> str:
    """Return the invoice's `kind` for a UNTDID 1001 document type."""
    return "creditNote" if type_code in _CREDIT_NOTE_CODES else "invoice"
