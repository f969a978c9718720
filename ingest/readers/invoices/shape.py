"""Every reader gives these keys, in this order. What the file does not say is null."""

from collections.abc import Iterable
from typing import Any

from ingest.readers.reading import Notes

_HEADER = (
    "kind", "typeCode", "sign", "number", "issueDate", "dueDate", "currency", "orderNumber", "precedingInvoice",
    "payeeAccount", "seller", "buyer", "lineItemsTotal", "netTotal", "taxTotal", "taxes", "total", "amountDue",
    "lineItems",
)  # fmt: skip
_LINE = (
    "id", "orderLine", "sku", "buyerSku", "description", "quantity", "unit", "unitPrice", "baseQuantity", "adjustment",
    "taxRate", "amount", "confidence",
)  # fmt: skip
# The document types of UNTDID 1001 that EN 16931 counts as credit notes.
_CREDIT_NOTE_CODES = frozenset("81 83 261 262 296 308 381 396 420 458 502 503 532".split())  # noqa: SIM905


def invoice(kind: str, **stated: Any) -> dict[str, Any]:
    return dict.fromkeys(_HEADER) | {"kind": kind, "sign": -1 if kind == "creditNote" else 1} | stated


def line_item(**stated: Any) -> dict[str, Any]:
    return dict.fromkeys(_LINE) | stated


def kind_of_code(type_code: str | None) -> str:
    return "creditNote" if type_code in _CREDIT_NOTE_CODES else "invoice"


def warn_of_mixed_currencies(codes: Iterable[str | None], notes: Notes) -> None:
    if len(distinct := sorted(set(filter(None, codes)))) > 1:
        notes.warn(f"The invoice mixes currencies ({', '.join(distinct[:10])}). Nothing was converted.", "currency")
