"""Reads the responses of Google Document AI's invoice and expense parsers."""

import re
from collections import defaultdict
from decimal import Decimal

from common.values.codec import shorten
from ingest.readers.extractors.candidates import Candidate, Fields, Page
from ingest.readers.extractors.responses import (
    Object,
    as_object,
    as_objects,
    first,
    incomplete_result_error,
    number,
    service_error,
    text,
)

TOP_LEVEL_KEYS = ("entities", "document", "shardInfo", "mimeType")

_HEADER_KEYS = {
    "invoice_id": "number",
    **dict.fromkeys(["invoice_date", "receipt_date"], "issueDate"),
    "due_date": "dueDate",
    "delivery_date": "otherDate",
    "currency": "currency",
    "purchase_order": "orderNumber",
    "supplier_iban": "payeeAccount",
    "payment_terms": "paymentTerms",
    "supplier_payment_ref": "paymentReference",
    "supplier_name": "seller.name",
    "remit_to_name": "seller.remitName",
    "supplier_tax_id": "seller.taxId",
    "receiver_name": "buyer.name",
    **dict.fromkeys(["receiver_tax_id", "customer_tax_id"], "buyer.taxId"),
    "net_amount": "netTotal",
    "freight_amount": "freight",
    "tip_amount": "tip",
    "total_tax_amount": "taxTotal",
    "total_amount": "total",
    "amount_paid_since_last_invoice": "paidSinceLastInvoice",
    "amount_due": "amountDue",
}
_LINE_KEYS = {
    "product_code": "sku",
    "description": "description",
    "quantity": "quantity",
    "unit": "unit",
    "unit_price": "unitPrice",
    "tax_rate": "taxRate",
    "amount": "amount",
}
_TAX_KEYS = {"tax_rate": "rate", "amount": "base", "tax_amount": "amount"}
_RECEIPT_ENTITY_TYPES = frozenset(
    ["receipt_date", "purchase_time", "payment_type", "credit_card_last_four_digits", "tip_amount"]
)
_ENTITY_MARKERS = frozenset(["mentiontext", "textanchor", "pageanchor", "normalizedvalue"])
_INTEGER = re.compile(r"-?[0-9]{1,19}")


def read(responses: list[Object]) -> list[Page] | None:
    """Return the pages of the responses, or None if they are not Document AI's."""
    documents = [as_object(response.get("document")) or response for response in responses]
    for document in documents:
        error = as_object(document.get("error"))
        if error.get("code") and document.keys() & {"mimetype", "entities"}:
            raise service_error("Document AI", error["code"], error.get("message"))
    documents.sort(key=lambda document: _shard_info(document, "shardindex"))
    entities = [as_objects(document.get("entities")) for document in documents]
    types = {_type(entity) for each in entities for entity in each if entity.keys() & _ENTITY_MARKERS}
    if types.isdisjoint([*_HEADER_KEYS, *_RECEIPT_ENTITY_TYPES, "line_item"]):
        return None
    _refuse_missing_shards(documents)
    return [
        page
        for document, each in zip(documents, entities, strict=True)
        for page in _pages(each, _kind(each, types), text(document.get("text")))
    ]


def _shard_info(document: Object, key: str) -> int:
    return _integer(as_object(document.get("shardinfo")).get(key))


def _refuse_missing_shards(documents: list[Object]) -> None:
    """Refuse a document unless each of its shards is there exactly once.

    A long document comes in shards numbered from 0. A complete one may describe itself as the only shard.
    """
    count = max(_shard_info(document, "shardcount") for document in documents)
    indexes = [_shard_info(document, "shardindex") for document in documents]
    if count > 1 and (len(indexes) != count or indexes != list(range(count))):
        found = shorten(", ".join(map(str, indexes)))
        evidence = f"of the shards 0 to {count - 1} it has {found}; upload each once, all in one JSON array"
        raise incomplete_result_error("Document AI", evidence)


def _type(entity: Object) -> str:
    return text(entity.get("type"))


def _kind(entities: list[Object], types: set[str]) -> str:
    invoice_type = next(
        (_candidate(entity).best_text for entity in entities if _type(entity) == "invoice_type"), ""
    ).lower()
    if re.search("credit.?(note|memo)", invoice_type):
        return "creditNote"
    is_from_expense_parser = types & _RECEIPT_ENTITY_TYPES and not types & {"invoice_id", "invoice_date"}
    return "receipt" if is_from_expense_parser or re.search("receipt|card.?slip", invoice_type) else "invoice"


def _pages(entities: list[Object], kind: str, content: str) -> list[Page]:
    """Group the entities by the page on which they were found."""
    pages: dict[int, Page] = defaultdict(lambda: Page(kind, text=content))
    for entity in entities:
        references = as_objects(as_object(entity.get("pageanchor")).get("pagerefs"))
        page, name = pages[_integer(references[0].get("page")) if references else 0], _type(entity)
        # Lines and taxes all go on the first page, which keeps them in their original order.
        if name == "line_item":
            pages[0].lines.append(_properties(entity, _LINE_KEYS))
        elif name == "vat":
            pages[0].taxes.append(_properties(entity, _TAX_KEYS))
        elif _HEADER_KEYS.get(name, "").endswith(("name", "Name")):
            # Prefer the printed name: the normalised one comes from Google's own records.
            candidate = _candidate(entity)
            page.header.add(_HEADER_KEYS[name], candidate._replace(value=None) if candidate.text else candidate)
        else:
            page.header.add(_HEADER_KEYS.get(name), _candidate(entity))
    return list(pages.values())


def _properties(entity: Object, names: dict[str, str]) -> Fields:
    """Collect the candidates of a line or a tax. A line without properties has only its text, as the description."""
    fields = Fields()
    for each in as_objects(entity.get("properties")):
        fields.add(names.get(_type(each).rpartition("/")[2]), _candidate(each))
    if "properties" not in entity or not entity["properties"]:
        fields.add(names.get("description"), _candidate(entity))
    return fields


def _candidate(entity: Object) -> Candidate:
    printed = text(entity.get("mentiontext") or as_object(entity.get("textanchor")).get("content"))
    normalised = as_object(entity.get("normalizedvalue"))
    currency = text(as_object(normalised.get("moneyvalue")).get("currencycode"))
    return Candidate(printed, _value(normalised, _type(entity)), number(entity.get("confidence")), currency)


def _value(normalised: Object, name: str) -> Decimal | str | None:
    """Return an entity's normalised value: a Decimal for amounts, an ISO date, or text."""
    # Protocol buffers omit fields that are zero.
    if money := as_object(normalised.get("moneyvalue")):
        return Decimal(_integer(money.get("units")) * 10**9 + _integer(money.get("nanos"))) / 10**9
    if day := as_object(normalised.get("datevalue")):
        return "{:04}-{:02}-{:02}".format(*(_integer(day.get(part)) for part in ("year", "month", "day")))
    written = text(normalised.get("text"))
    if name.endswith(("amount", "amount_due", "last_invoice", "price", "quantity")):
        plain = re.fullmatch(r"(-?[0-9]{1,30}(?:\.[0-9]{1,30})?)(?: [A-Z]{3})?", written)
        return Decimal(plain[1]) if plain else number(first(normalised, "floatvalue", "integervalue"))
    return written or None


def _integer(value: object) -> int:
    """Parse an integer, or return 0 if there is none. The API sends 64-bit integers as strings."""
    return int(text(value)) if _INTEGER.fullmatch(text(value)) else 0
