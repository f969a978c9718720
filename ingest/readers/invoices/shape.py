"""Builds an invoice. Every reader gives these keys, in this order, and what the file does not say is null."""

import re
from collections.abc import Iterable
from typing import Any

from common.values.arithmetic import Number

_HEADER = (
    "kind", "typeCode", "sign", "number", "issueDate", "dueDate", "currency", "orderNumber", "buyerReference",
    "precedingInvoice", "payeeAccount", "payeeAccounts", "paymentTerms", "paymentReference", "seller", "buyer",
    "lineItemsTotal", "adjustments", "netTotal", "taxTotal", "taxes", "total", "prepaid", "rounding", "amountDue",
    "lineItems",
)  # fmt: skip
_LINE = (
    "id", "orderLine", "sku", "buyerSku", "description", "quantity", "unit", "unitPrice", "baseQuantity", "adjustment",
    "taxRate", "amount", "confidence",
)  # fmt: skip
_REFERENCES = ("orderNumber", "buyerReference", "precedingInvoice", "paymentReference")
# The document types of UNTDID 1001 that EN 16931 counts as credit notes.
_CREDIT_NOTE_CODES = frozenset("81 83 261 262 296 308 381 396 420 458 502 503 532".split())  # noqa: SIM905
# Peppol asks for `NA` where the syntax needs an element that the seller has no value for.
_NOT_APPLICABLE = re.compile(r"n[./]?a\.?|-+", re.IGNORECASE)


def invoice(kind: str, accounts: Iterable[str | None], **stated: Any) -> dict[str, Any]:
    """Build an invoice. `accounts` are the payee's, the preferred one first."""
    distinct: dict[str, str] = {}
    for account in filter(None, map(reference, accounts)):
        distinct.setdefault("".join(account.upper().split()), account)
    derived = {
        "kind": kind,
        "sign": -1 if kind == "creditNote" else 1,
        "payeeAccount": next(iter(distinct.values()), None),
        "payeeAccounts": list(distinct.values()),
    }
    references = {key: reference(stated.get(key)) for key in _REFERENCES}
    return dict.fromkeys(_HEADER) | derived | stated | references


def line_item(**stated: Any) -> dict[str, Any]:
    return dict.fromkeys(_LINE) | stated | {"orderLine": reference(stated.get("orderLine"))}


def adjustment(amount: Number | None, tax_rate: Number | None = None, reason: str | None = None) -> dict[str, Any]:
    """Build a charge on the whole invoice, or with a negative amount an allowance."""
    return {"amount": amount, "taxRate": tax_rate, "reason": reason}


def party(name: str | None, tax_ids: Iterable[str | None]) -> dict[str, Any]:
    """Build a seller or buyer, with the first of `tax_ids` that identifies somebody.

    Peppol puts fixed words there, such as `Godkänd för F-skatt`, and some senders a row of zeros. Sellers that shared
    such an id would be taken for one.
    """
    return {"name": name, "taxId": next((each for each in tax_ids if each and re.search("[1-9]", each)), None)}


def reference(text: str | None) -> str | None:
    """Give None for a placeholder that says there is no reference."""
    return None if text is None or _NOT_APPLICABLE.fullmatch(text) else text


def kind_of_code(type_code: str | None) -> str:
    return "creditNote" if type_code in _CREDIT_NOTE_CODES else "invoice"
