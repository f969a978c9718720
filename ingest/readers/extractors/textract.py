"""Amazon Textract: AnalyzeExpense and GetExpenseAnalysis."""

from ingest.readers.extractors.pages import Fields, Page
from ingest.readers.extractors.shapes import Object, as_object, as_objects, failed, incomplete, number, text
from ingest.readers.extractors.values import Stated
from ingest.readers.reading import UnreadableDocument

KEYS = ("ExpenseDocuments", "SummaryFields", "JobStatus", "__type", "ResponseMetadata")

_HEADER = {
    "INVOICE_RECEIPT_ID": "number",
    "INVOICE_RECEIPT_DATE": "issueDate",
    "DUE_DATE": "dueDate",
    "PO_NUMBER": "orderNumber",
    "VENDOR_NAME": "seller.name",
    "VENDOR_VAT_NUMBER": "seller.vatId",
    **dict.fromkeys(["TAX_PAYER_ID", "VENDOR_GST_NUMBER", "VENDOR_ABN_NUMBER", "VENDOR_PAN_NUMBER"], "seller.taxId"),
    "RECEIVER_NAME": "buyer.name",
    "RECEIVER_VAT_NUMBER": "buyer.vatId",
    **dict.fromkeys(["RECEIVER_GST_NUMBER", "RECEIVER_ABN_NUMBER", "RECEIVER_PAN_NUMBER"], "buyer.taxId"),
    "NAME VENDOR": "seller.otherName",
    **dict.fromkeys(["NAME RECEIVER", "NAME RECEIVER_BILL_TO", "NAME RECEIVER_SOLD_TO"], "buyer.otherName"),
    "SUBTOTAL": "lineItemsTotal",
    **dict.fromkeys(["DISCOUNT", "SHIPPING_HANDLING_CHARGE", "SERVICE_CHARGE"], "adjustment"),
    "TAX": "taxTotal",
    "TOTAL": "total",
    "AMOUNT_DUE": "amountDue",
}
_LINE = {
    "PRODUCT_CODE": "sku",
    "ITEM": "description",
    "QUANTITY": "quantity",
    "UNIT_PRICE": "unitPrice",
    "PRICE": "amount",
}
_OLDER_LINE = {"DESCRIPTION": "description", "TOTAL": "amount"}


def read(responses: list[Object]) -> list[Page] | None:
    """The responses of one paginated job may come together in an array."""
    if isinstance(responses[0].get("summaryfields"), list):
        return [_page(document) for document in responses]
    for response in responses:
        _refuse_failure(response)
    if not isinstance(responses[0].get("expensedocuments"), list):
        return None
    advice = "upload all of the job's responses as one JSON array"
    if responses[-1].get("nexttoken"):
        raise incomplete("Textract", f"it has a NextToken; {advice}")
    documents = [document for response in responses for document in as_objects(response.get("expensedocuments"))]
    if not documents:
        raise UnreadableDocument("Textract found no invoice or receipt in the document.")
    indexes = {int(index) for document in documents if (index := number(document.get("expenseindex")))}
    if "jobstatus" in responses[0] and indexes and max(indexes) > len(indexes):
        raise incomplete("Textract", f"it lacks an ExpenseIndex below {max(indexes)}; {advice}")
    return [_page(document) for document in documents]


def _refuse_failure(response: Object) -> None:
    status, error = text(response.get("jobstatus")), as_object(response.get("error"))
    if status in ("FAILED", "IN_PROGRESS", "PARTIAL_SUCCESS") and (
        response.keys() & {"expensedocuments", "documentmetadata", "analyzeexpensemodelversion", "responsemetadata"}
        or response.keys() <= {"jobstatus", "statusmessage"}
    ):
        raise failed("Textract", f"the job's status is {status}", response.get("statusmessage"))
    if text(response.get("type")).endswith("Exception") and response.keys() <= {"type", "message", "code"}:
        raise failed("Textract", response["type"], response.get("message"))
    if "responsemetadata" in response and "code" in error:
        raise failed("Textract", error["code"], error.get("message"))


def _page(document: Object) -> Page:
    page = Page()
    for name, stated in _fields(document.get("summaryfields")):
        page.header.add(_HEADER.get(name), stated)
    # Textract also reports a VAT number as a TAX_PAYER_ID, whichever party's it is.
    buyers = {stated.text for stated in page.header["buyer.vatId"] + page.header["buyer.taxId"]}
    page.header["seller.taxId"] = [stated for stated in page.header["seller.taxId"] if stated.text not in buyers]
    for group in as_objects(document.get("lineitemgroups")):
        page.lines += [_line(_fields(line.get("lineitemexpensefields"))) for line in as_objects(group.get("lineitems"))]
    return page


def _line(fields: list[tuple[str, Stated]]) -> Fields:
    line = Fields()
    for names in (_LINE, _OLDER_LINE):
        taken = set(line)
        for name, stated in fields:
            if names.get(name) not in taken:
                line.add(names.get(name), stated)
    return line


def _fields(fields: object) -> list[tuple[str, Stated]]:
    return [(_name(field), _stated(field)) for field in as_objects(fields)]


def _name(field: Object) -> str:
    """Whose NAME it is stands in its group."""
    name, groups = text(as_object(field.get("type")).get("text")), as_objects(field.get("groupproperties"))
    roles = groups[0].get("types") if groups and name == "NAME" else None
    return f"{name} {text(roles[0])}" if isinstance(roles, list) and roles else name


def _stated(field: Object) -> Stated:
    detected = as_object(field.get("valuedetection"))
    percent = number(detected.get("confidence"))
    currency = text(as_object(field.get("currency")).get("code"))
    return Stated(text(detected.get("text")), None, percent and percent.scaleb(-2), currency)
