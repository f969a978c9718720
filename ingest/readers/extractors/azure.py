"""Azure Document Intelligence, once Form Recognizer: invoices and receipts, from REST v2 to v4 and from the SDKs."""

from typing import Any

from ingest.readers.extractors.shapes import Object, as_object, as_objects, failed, first, number, text
from ingest.readers.extractors.stated import Fields, Page, Stated
from ingest.readers.reading import UnreadableDocument

_INVOICE = {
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
_RECEIPT = {
    "MerchantName": "seller.name",
    "TransactionDate": "issueDate",
    "Subtotal": "lineItemsTotal",
    "Total": "total",
    "Balance": "amountDue",
}
_HEADER = {
    **_INVOICE,
    **_RECEIPT,
    **dict.fromkeys(["TotalTax", "Tax", "TotalVAT"], "taxTotal"),
    **dict.fromkeys(["ServiceStartDate", "ServiceEndDate", "ArrivalDate", "DepartureDate"], "otherDate"),
    "PaymentTerm": "paymentTerms",
    "Tip": "tip",
    **dict.fromkeys(["CurrencyCode", "Currency"], "currency"),
}
_LINE = {
    "ProductCode": "sku",
    **dict.fromkeys(["Description", "Name"], "description"),
    "Quantity": "quantity",
    **dict.fromkeys(["Unit", "QuantityUnit"], "unit"),
    **dict.fromkeys(["UnitPrice", "Price"], "unitPrice"),
    "TaxRate": "taxRate",
    **dict.fromkeys(["Amount", "TotalPrice"], "amount"),
}
_PAYMENT = {"IBAN": "payeeAccount", "BPayReference": "paymentReference"}
_TAX = {"Rate": "rate", "NetAmount": "base", "Amount": "amount"}

KEYS = ("analyzeResult", "lastUpdatedDateTime", "documentResults", "documents", "modelId", "fields")
FIELDS = frozenset(["Items", *_INVOICE, *_RECEIPT])

_MODEL = ("doctype", "documenttype", "formtype")
_TYPE = ("type", "kind", "valuetype", "fieldtype")
_SCALAR = (
    "valuecurrency",
    "valuenumber",
    "valueinteger",
    "valuedouble",
    "valueint64",
    "valuedate",
    "valuestring",
    "value",
)
_TYPED_VALUES = frozenset(["valuearray", *_SCALAR]) - {"value"}


def read(responses: list[Object], original: Any) -> list[Page] | None:
    if _is_fields_alone(original):
        return [_page(original, _kind_of_fields(original), "")]
    pages, models = [], []
    for response in responses:
        result = as_object(response.get("analyzeresult")) or response
        _refuse_failure(response, result)
        models.append(model := text(result.get("modelid")))
        content = text(result.get("content"))
        for document in [result] if "fields" in result else as_objects(first(result, "documents", "documentresults")):
            models.append(own_model := text(first(document, *_MODEL)) or model)
            fields: Any = document.get("fields")
            if (kind := _kind(own_model)) and any(map(_is_typed, _known(fields))):
                pages.append(_page(fields, kind, content))
            elif not own_model and _is_fields_alone(fields):
                pages.append(_page(fields, _kind_of_fields(fields), content))
    if not pages and any(model.startswith("prebuilt") and _kind(model) for model in models):
        raise UnreadableDocument("Azure Document Intelligence found no invoice or receipt in the document.")
    return pages or None


def _refuse_failure(response: Object, result: Object) -> None:
    status = text(response.get("status"))
    is_operation = "analyzeresult" in response or {"createddatetime", "lastupdateddatetime"} <= response.keys()
    if is_operation and status.lower() in ("failed", "running", "notstarted", "canceled", "skipped"):
        error = as_object(response.get("error")) or next(iter(as_objects(result.get("errors"))), {})
        raise failed("Azure Document Intelligence", f"its status is {status}", error.get("code"), error.get("message"))


def _kind(model: str) -> str | None:
    """Such as prebuilt:invoice, or receipt.hotel. Other models' results are plain JSON."""
    name = model.removeprefix("prebuilt").lstrip(":-").partition(".")[0]
    return name if name in ("invoice", "receipt") else None


def _kind_of_fields(fields: Object) -> str:
    return "receipt" if fields.keys() & _RECEIPT and not fields.keys() & _INVOICE else "invoice"


def _known(fields: Any) -> list[Object]:
    return [as_object(fields[name]) for name in FIELDS & fields.keys()] if isinstance(fields, dict) else []


def _is_typed(field: Object) -> bool:
    """By a key for its type or, where a response was trimmed, by the name of its value."""
    return not field.keys().isdisjoint(_TYPE) or not field.keys().isdisjoint(_TYPED_VALUES)


def _is_fields_alone(value: Any) -> bool:
    """Anybody's JSON may have a Total, so it takes the service's form throughout."""
    marks = {"confidence", "content", *_TYPED_VALUES}
    return any(_is_typed(field) and field.keys() & marks for field in _known(value)) and all(
        field is None or isinstance(field, dict) for field in value.values()
    )


def _page(fields: Object, kind: str, content: str) -> Page:
    page = Page(kind, _mapped(fields, _HEADER), text=content, guesses_dollars=True)
    for item in _members(fields.get("Items")):
        # Version 2.0 may give an item as its name alone.
        line = _mapped(_properties(item), _LINE) if _properties(item) else _mapped({"Name": item}, _LINE)
        line.add("confidence", Stated("line", confidence=number(item.get("confidence"))))
        page.lines.append(line)
        page.header.add("otherDate", _stated(_properties(item).get("Date")))
    page.taxes = [_mapped(_properties(tax), _TAX) for tax in _members(fields.get("TaxDetails"))]
    for details in map(_properties, _members(fields.get("PaymentDetails"))):
        for name, key in _PAYMENT.items():
            page.header.add(key, _stated(details.get(name)))
        # Beside an IBAN, the account number is the same account again.
        if not _stated(details.get("IBAN")).words:
            page.header.add("otherAccount", _stated(details.get("BankAccountNumber")))
    return page


def _mapped(fields: Object, names: dict[str, str]) -> Fields:
    mapped = Fields()
    for name, field in fields.items():
        if name in names:
            mapped.add(names[name], _stated(field))
    return mapped


def _members(field: Any) -> list[Object]:
    return as_objects(first(as_object(field), "valuearray", "valuelist", "values", "value"))


def _properties(field: Object) -> Object:
    properties = first(field, "valueobject", "valuedictionary", "properties", "value")
    return properties if isinstance(properties, dict) else {}


def _stated(raw: Any) -> Stated:
    field = as_object(raw)
    printed = text(first(field, "content", "text") or as_object(field.get("valuedata")).get("text"))
    value = first(field, *_SCALAR)
    money = as_object(value)
    value = money.get("amount") if isinstance(value, dict) else value
    understood = value.strip() if isinstance(value, str) else number(value)
    code, symbol = text(first(money, "currencycode", "code")), text(first(money, "currencysymbol", "symbol"))
    return Stated(printed, understood, number(field.get("confidence")), code, symbol)
