"""Google Document AI: the invoice and expense parsers."""

import re
from collections import defaultdict
from decimal import Decimal

from common.values.codec import shorten
from ingest.readers.extractors.shapes import Object, as_object, as_objects, failed, first, incomplete, number, text
from ingest.readers.extractors.stated import Fields, Page, Stated

KEYS = ("entities", "document", "shardInfo", "mimeType")

_HEADER = {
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
_LINE = {
    "product_code": "sku",
    "description": "description",
    "quantity": "quantity",
    "unit": "unit",
    "unit_price": "unitPrice",
    "tax_rate": "taxRate",
    "amount": "amount",
}
_TAX = {"tax_rate": "rate", "amount": "base", "tax_amount": "amount"}
_OF_RECEIPTS = frozenset(
    ["receipt_date", "purchase_time", "payment_type", "credit_card_last_four_digits", "tip_amount"]
)
_OF_ENTITIES = frozenset(["mentiontext", "textanchor", "pageanchor", "normalizedvalue"])
_INTEGER = re.compile(r"-?[0-9]{1,19}")


def read(responses: list[Object]) -> list[Page] | None:
    documents = [as_object(response.get("document")) or response for response in responses]
    for document in documents:
        error = as_object(document.get("error"))
        if error.get("code") and document.keys() & {"mimetype", "entities"}:
            raise failed("Document AI", error["code"], error.get("message"))
    documents.sort(key=lambda document: _shard(document, "shardindex"))
    entities = [as_objects(document.get("entities")) for document in documents]
    types = {_type(entity) for each in entities for entity in each if entity.keys() & _OF_ENTITIES}
    if types.isdisjoint([*_HEADER, *_OF_RECEIPTS, "line_item"]):
        return None
    _refuse_missing_shards(documents)
    return [
        page
        for document, each in zip(documents, entities, strict=True)
        for page in _pages(each, _kind(each, types), text(document.get("text")))
    ]


def _shard(document: Object, key: str) -> int:
    return _integer(as_object(document.get("shardinfo")).get(key))


def _refuse_missing_shards(documents: list[Object]) -> None:
    """A long document comes in shards that count from 0. One that is whole may call itself the only shard."""
    count = max(_shard(document, "shardcount") for document in documents)
    indexes = [_shard(document, "shardindex") for document in documents]
    if count > 1 and (len(indexes) != count or indexes != list(range(count))):
        found = shorten(", ".join(map(str, indexes)))
        evidence = f"of the shards 0 to {count - 1} it has {found}; upload each once, all in one JSON array"
        raise incomplete("Document AI", evidence)


def _type(entity: Object) -> str:
    return text(entity.get("type"))


def _kind(entities: list[Object], types: set[str]) -> str:
    stated = next((_stated(entity).words for entity in entities if _type(entity) == "invoice_type"), "").lower()
    if re.search("credit.?(note|memo)", stated):
        return "creditNote"
    is_from_expense_parser = types & _OF_RECEIPTS and not types & {"invoice_id", "invoice_date"}
    return "receipt" if is_from_expense_parser or re.search("receipt|card.?slip", stated) else "invoice"


def _pages(entities: list[Object], kind: str, content: str) -> list[Page]:
    pages: dict[int, Page] = defaultdict(lambda: Page(kind, text=content))
    for entity in entities:
        references = as_objects(as_object(entity.get("pageanchor")).get("pagerefs"))
        page, name = pages[_integer(references[0].get("page")) if references else 0], _type(entity)
        # Lines and taxes stay on one page, and so in the order given.
        if name == "line_item":
            pages[0].lines.append(_properties(entity, _LINE))
        elif name == "vat":
            pages[0].taxes.append(_properties(entity, _TAX))
        elif _HEADER.get(name, "").endswith(("name", "Name")):
            # The normalised name comes from Google's own records, not from the paper.
            stated = _stated(entity)
            page.header.add(_HEADER[name], stated._replace(value=None) if stated.text else stated)
        else:
            page.header.add(_HEADER.get(name), _stated(entity))
    return list(pages.values())


def _properties(entity: Object, names: dict[str, str]) -> Fields:
    fields = Fields()
    for each in as_objects(entity.get("properties")):
        fields.add(names.get(_type(each).rpartition("/")[2]), _stated(each))
    if "properties" not in entity or not entity["properties"]:
        fields.add(names.get("description"), _stated(entity))
    return fields


def _stated(entity: Object) -> Stated:
    printed = text(entity.get("mentiontext") or as_object(entity.get("textanchor")).get("content"))
    normalised = as_object(entity.get("normalizedvalue"))
    currency = text(as_object(normalised.get("moneyvalue")).get("currencycode"))
    return Stated(printed, _value(normalised, _type(entity)), number(entity.get("confidence")), currency)


def _value(normalised: Object, name: str) -> Decimal | str | None:
    # Protocol buffers leave out whatever is zero.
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
    """64-bit integers come as text."""
    return int(text(value)) if _INTEGER.fullmatch(text(value)) else 0
