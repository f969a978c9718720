"""Reads invoices and receipts from Azure Document Intelligence (formerly Form Recognizer): REST v2 to v4, and SDKs."""

from typing import Any

from ingest.readers.extractors.candidates import Candidate, Fields, Page
from ingest.readers.extractors.responses import Object, as_object, as_objects, first, number, service_error, text
from ingest.readers.reading import UnreadableDocument

_INVOICE_KEYS = {
    "InvoiceId": "number",
    "InvoiceDate": "issueDate",
    "DueDate": "dueDate",
    "PurchaseOrder": "orderNumber",
    "VendorName": "seller.name",
    "VendorAddressRecipient": "seller.otherName",
    "VendorTaxId": "seller.taxId",
    "CustomerName": "buyer.name",
    "CustomerAddressRecipient": "buyer.otherName",
    "BillingAddressRecipient": "buyer.otherName",
    "CustomerTaxId": "buyer.taxId",
    "SubTotal": "lineItemsTotal",
    "TotalDiscount": "discount",
    "InvoiceTotal": "total",
    "AmountDue": "amountDue",
}
_RECEIPT_KEYS = {
    "MerchantName": "seller.name",
    "TransactionDate": "issueDate",
    "Subtotal": "lineItemsTotal",
    "Total": "total",
    "Balance": "amountDue",
}
_HEADER_KEYS = {
    **_INVOICE_KEYS,
    **_RECEIPT_KEYS,
    **dict.fromkeys(["TotalTax", "Tax", "TotalVAT"], "taxTotal"),
    **dict.fromkeys(["ServiceStartDate", "ServiceEndDate", "ArrivalDate", "DepartureDate"], "otherDate"),
    "PaymentTerm": "paymentTerms",
    "Tip": "tip",
    **dict.fromkeys(["CurrencyCode", "Currency"], "currency"),
}
_LINE_KEYS = {
    "ProductCode": "sku",
    **dict.fromkeys(["Description", "Name"], "description"),
    "Quantity": "quantity",
    **dict.fromkeys(["Unit", "QuantityUnit"], "unit"),
    **dict.fromkeys(["UnitPrice", "Price"], "unitPrice"),
    "TaxRate": "taxRate",
    **dict.fromkeys(["Amount", "TotalPrice"], "amount"),
}
_PAYMENT_KEYS = {"IBAN": "payeeAccount", "BPayReference": "paymentReference"}
_TAX_KEYS = {"Rate": "rate", "NetAmount": "base", "Amount": "amount"}

TOP_LEVEL_KEYS = ("analyzeResult", "lastUpdatedDateTime", "documentResults", "documents", "modelId", "fields")
FIELD_NAMES = frozenset(["Items", *_INVOICE_KEYS, *_RECEIPT_KEYS])

_MODEL_SPELLINGS = ("doctype", "documenttype", "formtype")
_TYPE_SPELLINGS = ("type", "kind", "valuetype", "fieldtype")
_SCALAR_SPELLINGS = (
    "valuecurrency",
    "valuenumber",
    "valueinteger",
    "valuedouble",
    "valueint64",
    "valuedate",
    "valuestring",
    "value",
)
_TYPED_VALUES = frozenset(["valuearray", *_SCALAR_SPELLINGS]) - {"value"}


def read(responses: list[Object], original: Any) -> list[Page] | None:
    """Return a page for each invoice or receipt, or None if the responses are not Azure's.

    `original` is the JSON before its keys were normalised. It may be just the `fields` object of a response.
    """
    if _is_bare_fields(original):
        return [_page(original, _kind_of_fields(original), "")]
    pages, models = [], []
    for response in responses:
        result = as_object(response.get("analyzeresult")) or response
        _refuse_failure(response, result)
        models.append(model := text(result.get("modelid")))
        content = text(result.get("content"))
        for document in [result] if "fields" in result else as_objects(first(result, "documents", "documentresults")):
            models.append(own_model := text(first(document, *_MODEL_SPELLINGS)) or model)
            fields: Any = document.get("fields")
            if (kind := _kind(own_model)) and any(map(_is_typed, _known_fields(fields))):
                pages.append(_page(fields, kind, content))
            elif not own_model and _is_bare_fields(fields):
                pages.append(_page(fields, _kind_of_fields(fields), content))
    if not pages and any(model.startswith("prebuilt") and _kind(model) for model in models):
        raise UnreadableDocument("Azure Document Intelligence found no invoice or receipt in the document.")
    return pages or None


def _refuse_failure(response: Object, result: Object) -> None:
    status = text(response.get("status"))
    is_operation = "analyzeresult" in response or {"createddatetime", "lastupdateddatetime"} <= response.keys()
    if is_operation and status.lower() in ("failed", "running", "notstarted", "canceled", "skipped"):
        error = as_object(response.get("error")) or next(iter(as_objects(result.get("errors"))), {})
        raise service_error(
            "Azure Document Intelligence", f"its status is {status}", error.get("code"), error.get("message")
        )


def _kind(model: str) -> str | None:
    """Return "invoice" or "receipt" for a model such as `prebuilt:invoice` or `receipt.hotel`.

    Other models give None, and their results are treated as plain JSON.
    """
    name = model.removeprefix("prebuilt").lstrip(":-").partition(".")[0]
    return name if name in ("invoice", "receipt") else None


def _kind_of_fields(fields: Object) -> str:
    return "receipt" if fields.keys() & _RECEIPT_KEYS and not fields.keys() & _INVOICE_KEYS else "invoice"


def _known_fields(fields: Any) -> list[Object]:
    """List the fields whose names belong to the invoice or receipt model."""
    return [as_object(fields[name]) for name in FIELD_NAMES & fields.keys()] if isinstance(fields, dict) else []


def _is_typed(field: Object) -> bool:
    """Return whether the field states its type, in a key of its own or, in a trimmed response, in its value's key."""
    return not field.keys().isdisjoint(_TYPE_SPELLINGS) or not field.keys().isdisjoint(_TYPED_VALUES)


def _is_bare_fields(value: Any) -> bool:
    """Return whether the value is the `fields` object of a response, with nothing around it.

    Any JSON may have a key such as `Total`, so every member must be in Azure's form.
    """
    marks = {"confidence", "content", *_TYPED_VALUES}
    return any(_is_typed(field) and field.keys() & marks for field in _known_fields(value)) and all(
        field is None or isinstance(field, dict) for field in value.values()
    )


def _page(fields: Object, kind: str, content: str) -> Page:
    page = Page(kind, _map_fields(fields, _HEADER_KEYS), text=content, assumes_us_dollars=True)
    for item in _array_items(fields.get("Items")):
        # Version 2.0 may give an item as just its name.
        line = (
            _map_fields(_properties(item), _LINE_KEYS) if _properties(item) else _map_fields({"Name": item}, _LINE_KEYS)
        )
        line.add("confidence", Candidate("line", confidence=number(item.get("confidence"))))
        page.lines.append(line)
        page.header.add("otherDate", _candidate(_properties(item).get("Date")))
    page.taxes = [_map_fields(_properties(tax), _TAX_KEYS) for tax in _array_items(fields.get("TaxDetails"))]
    for details in map(_properties, _array_items(fields.get("PaymentDetails"))):
        for name, key in _PAYMENT_KEYS.items():
            page.header.add(key, _candidate(details.get(name)))
        # Next to an IBAN, the account number only repeats the same account.
        if not _candidate(details.get("IBAN")).best_text:
            page.header.add("otherAccount", _candidate(details.get("BankAccountNumber")))
    return page


def _map_fields(fields: Object, names: dict[str, str]) -> Fields:
    """Collect the fields' candidates under our keys. `names` maps Azure's field names to those keys."""
    mapped = Fields()
    for name, field in fields.items():
        if name in names:
            mapped.add(names[name], _candidate(field))
    return mapped


def _array_items(field: Any) -> list[Object]:
    """List the elements of an array field."""
    return as_objects(first(as_object(field), "valuearray", "valuelist", "values", "value"))


def _properties(field: Object) -> Object:
    """Return the subfields of an object field."""
    properties = first(field, "valueobject", "valuedictionary", "properties", "value")
    return properties if isinstance(properties, dict) else {}


def _candidate(raw: Any) -> Candidate:
    field = as_object(raw)
    printed = text(first(field, "content", "text") or as_object(field.get("valuedata")).get("text"))
    value = first(field, *_SCALAR_SPELLINGS)
    money = as_object(value)
    value = money.get("amount") if isinstance(value, dict) else value
    normalised = value.strip() if isinstance(value, str) else number(value)
    code, symbol = text(first(money, "currencycode", "code")), text(first(money, "currencysymbol", "symbol"))
    return Candidate(printed, normalised, number(field.get("confidence")), code, symbol)
