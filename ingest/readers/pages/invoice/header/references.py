"""Finds a document's number, and the numbers that it refers to."""

import re
from collections import defaultdict
from dataclasses import replace

from ingest.readers.pages.invoice.currency_marks import CURRENCY_MARK
from ingest.readers.pages.invoice.header.dates import DATE
from ingest.readers.pages.invoice.header.fields import Fields, Found, best_ranked
from ingest.readers.pages.invoice.header.labelled import Labelled, Sections
from ingest.readers.pages.invoice.header.sides import side_of_block
from ingest.readers.pages.invoice.header.title import KINDS
from ingest.readers.pages.invoice.vocabulary import Label, Tag, read_label
from ingest.readers.reading import quote_list, several_invoices_error

_NUMBER_TAGS = (Tag.INVOICE, Tag.CREDIT_NOTE, Tag.RECEIPT, Tag.DOCUMENT, Tag.NUMBER, Tag.REFERENCE, Tag.TAX, Tag.SELLER)
_OF_SOMETHING_ELSE = (
    Tag.BUYER, Tag.ORDER, Tag.DELIVERY, Tag.PRECEDING, Tag.PAYMENT, Tag.ACCOUNT, Tag.TAX_ID, Tag.DATE, Tag.PAGE,
    Tag.TOTAL, Tag.AMOUNT, Tag.DUE, Tag.NOT_AN_INVOICE,
)  # fmt: skip
_IDENTIFIER = re.compile(
    r"""
    (?<![\w/.,'(-])
    (?:(?i:no|nr|n|č)\.|(?i:n\.?[°º]))?
    (?P<value>
        (?:(?!N[OR]\b|VAT|ID|TVA)[A-Z]{1,4}\ (?:-\ )?)?  # a series, as in `FV 12/2026`
        (?=[\w/.-]*[0-9])\w(?:[\w/.-]*\w)?
        (?:\ [/-]\ [A-Z]*[0-9]+(?![\w./-])|(?:\ [0-9][0-9/]*+)++$)*
    )
    (?![\w%]|[,.][0-9])
    """,
    re.VERBOSE,
)
# The ranks of a number, from the clearest label on. Below the items, one may be quoted for the payment.
_INVOICE_NO, _AFTER_TITLE, _DOCUMENT_NO, _BELOW_ITEMS, _BARE_NO, _VAGUE = range(6)


def read_references(sections: Sections, kind: Tag, fields: Fields, is_scanned: bool) -> None:
    """Set the invoice's number, and those of the order, the preceding invoice and the payment."""
    found: dict[str, list[Found]] = defaultdict(list)
    for value in map(_with_prefix, sections.find(_IDENTIFIER)):
        if named := _field_of(value, kind, sections.is_above_items(value.row)):
            found[named[0]].append(Found(value.text, value.place, named[1]))
    # On a credit note, `Invoice no.` is the invoice that it credits, unless no other number is given.
    found["precedingInvoice" if found["number"] else "number"] += found["invoiceOfCreditNote"]
    numbers = best_ranked(found["number"])
    # OCR may misread a number that each page repeats, so scans only get a null number.
    if (
        len({each.place.page for each in numbers}) == len(numbers) > 1
        and numbers[0].rank <= _AFTER_TITLE
        and not is_scanned
    ):
        raise several_invoices_error(f"the numbers {quote_list(each.value for each in numbers)}")
    fields.settle("number", found["number"], warn_if_missing=True)
    for path in ("orderNumber", "precedingInvoice", "paymentReference"):
        fields.settle(path, found[path])


def _with_prefix(value: Labelled) -> Labelled:
    """Take `Inv` as part of the number in `Invoice no. | Inv 0042`, and not as its label."""
    left = value.label_on_left
    has_prefix = re.fullmatch(r"[^\W\d]{1,4} ", value.before) and not read_label(value.before).has(Tag.NUMBER)
    return replace(value, start=0) if has_prefix and left and left.has(Tag.NUMBER) and left.has(*KINDS) else value


def _field_of(value: Labelled, kind: Tag, is_above_items: bool) -> tuple[str, int] | None:
    """Return the field that the value's label names, if any, and the rank of that label."""
    goes_on = bool(re.search(r"[^\W\d]", value.after)) and not DATE.search(value.after)
    if re.match(rf" ?{CURRENCY_MARK}", value.after):
        return None
    if goes_on and not value.before.strip(" #:"):
        return None  # An address or a sentence that starts with a number.
    for label in (_with_neighbour(value, each) for each in value.labels):
        if DATE.fullmatch(value.text) and (not label.has(Tag.NUMBER) or label.has(Tag.DATE)):
            return None
        if (rank := _rank_as_number(label, kind, is_above_items)) is not None:
            if rank == _BARE_NO and side_of_block(value, max_gap=0.8):
                return None  # The seller's or the buyer's number.
            is_of_invoice = kind is Tag.CREDIT_NOTE and label.has(Tag.INVOICE) and not label.has(Tag.CREDIT_NOTE)
            if rank == _AFTER_TITLE and len(value.row.cells) > 2 and not value.before:
                rank = _INVOICE_NO  # Among other fields, `Invoice` is a label and no title.
            # `Invoice 30 days` is a way to pay.
            is_vague = goes_on and not label.has(Tag.NUMBER) and value.text.isdigit()
            return "invoiceOfCreditNote" if is_of_invoice else "number", _VAGUE if is_vague else rank
        if kind is Tag.INVOICE and label.text.casefold().startswith("original") and label.has(Tag.INVOICE):
            return "number", _VAGUE  # As opposed to a copy.
        if reference := _reference_named(label):
            return reference
        if label.has(Tag.NUMBER, *_OF_SOMETHING_ELSE) or label.text.endswith(":"):
            return None
    return None


def _reference_named(label: Label) -> tuple[str, int] | None:
    if label.has(Tag.PRECEDING) and not label.has(Tag.DATE, Tag.ORDER, Tag.DUE, Tag.AMOUNT):
        return "precedingInvoice", 0
    if label.has(Tag.ORDER) and label.has_only(Tag.ORDER, Tag.NUMBER, Tag.BUYER, Tag.REFERENCE):
        return "orderNumber", 0 if label.has(Tag.BUYER) else 1
    if label.has(Tag.PAYMENT) and label.has(Tag.REFERENCE) and label.is_understood:
        return "paymentReference", 0
    return None


def _with_neighbour(value: Labelled, label: Label) -> Label:
    """Complete a label that says only `No.` with the title to its left, or the heading above it."""
    if not label.has_only(Tag.NUMBER) or not value.before.strip():
        return label
    left, above = value.label_on_left, value.label_above
    if left and left.has(*KINDS) and left.unknown_words < 2:
        return read_label(f"{left.text} {label.text}")
    if above and above.is_understood and above.has(*KINDS, *_OF_SOMETHING_ELSE) and not above.has(Tag.DATE):
        return read_label(f"{above.text} {label.text}")
    return label


def _rank_as_number(label: Label, kind: Tag, is_above_items: bool) -> int | None:
    names_kind = label.has(Tag.INVOICE, Tag.CREDIT_NOTE) or (label.has(Tag.RECEIPT) and kind is not Tag.INVOICE)
    says_number = label.has(Tag.NUMBER)
    is_clear = label.has_only(*_NUMBER_TAGS) and not label.has(Tag.PRECEDING, Tag.TAX_ID)
    if is_clear and names_kind:
        if is_above_items:
            return _INVOICE_NO if says_number else _AFTER_TITLE
        return _BELOW_ITEMS if says_number else _VAGUE
    if is_clear and label.has(Tag.DOCUMENT, Tag.RECEIPT):
        return _DOCUMENT_NO if says_number else _BARE_NO
    if label.has_only(Tag.NUMBER) and is_above_items:
        return _BARE_NO
    # A title may have a word that we do not know, as in `Rental invoice no.`
    if names_kind and label.unknown_words < 3 and not label.has(*_OF_SOMETHING_ELSE):
        if says_number:
            return _DOCUMENT_NO if is_above_items and label.unknown_words < 2 else _VAGUE
        return _VAGUE if is_above_items and label.unknown_words < 2 else None
    return None
