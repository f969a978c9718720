"""Finds out what kind of document this is, its number, and the numbers that it refers to."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from statistics import median

from ingest.readers.pages.invoice.dates import DATE
from ingest.readers.pages.invoice.fields import Fields, Found, best_ranked
from ingest.readers.pages.invoice.labelled import Labelled, find_values
from ingest.readers.pages.invoice.vocabulary import Label, Tag, read_label
from ingest.readers.pages.layout import Cell, Row
from ingest.readers.reading import quote_list, several_invoices_error

_KINDS = (Tag.CREDIT_NOTE, Tag.NOT_AN_INVOICE, Tag.INVOICE, Tag.RECEIPT)
_NUMBER_TAGS = (Tag.INVOICE, Tag.CREDIT_NOTE, Tag.RECEIPT, Tag.DOCUMENT, Tag.NUMBER, Tag.REFERENCE, Tag.TAX, Tag.SELLER)
_OF_SOMETHING_ELSE = (
    Tag.BUYER,
    Tag.ORDER,
    Tag.DELIVERY,
    Tag.PRECEDING,
    Tag.PAYMENT,
    Tag.ACCOUNT,
    Tag.TAX_ID,
    Tag.DATE,
    Tag.PAGE,
    Tag.TOTAL,
    Tag.AMOUNT,
    Tag.DUE,
    Tag.NOT_AN_INVOICE,
)
_IDENTIFIER = re.compile(
    r"""
    (?<![\w/.,'-])
    (?:(?i:no|nr|n|č)\.|(?i:n\.?[°º]))?
    (?P<value>
        (?:(?!N[OR]\b|VAT|ID|TVA)[A-Z]{1,4}\ )?  # a series, as in `FV 12/2026`
        (?=[\w/.-]*[0-9])\w(?:[\w/.-]*\w)?
        (?:\ [/-]\ [A-Z]*[0-9]+(?![\w./-])|(?:\ [0-9][0-9/]*)+$)*
    )
    (?![\w%]|[,.][0-9])
    """,
    re.VERBOSE,
)


def find_title(rows: Sequence[Row], first_item: int) -> tuple[Tag, Cell] | None:
    """Return the kind of document that the title names, and the title. That is the largest such text above the items."""
    titles = []
    usual_height = median(row.box.height for row in rows) if rows else 0
    for row in rows[:first_item]:
        for cell in row.cells:
            name = re.split(r"\S*[0-9]| [-\N{EN DASH}] |\(", cell.text)[0]
            label = read_label(name)
            kind = next((kind for kind in _KINDS if label.has(kind)), None)
            if (
                kind
                and label._replace(unknown_words=0).has_only(*_KINDS, Tag.NUMBER, Tag.DOCUMENT, Tag.TAX, Tag.DATE)
                and label.unknown_words < 2
            ):
                # A label like `Quote no.` may refer to another document, but a credit note is not referred to.
                is_label = label.has(Tag.NUMBER, Tag.DATE) or name.rstrip().endswith(":") or name != cell.text
                if kind is Tag.NOT_AN_INVOICE and (
                    label.unknown_words or (is_label and cell.box.height < 1.3 * usual_height)
                ):
                    continue
                titles.append(
                    (
                        round(cell.box.height),
                        not is_label,
                        kind is not Tag.NOT_AN_INVOICE,
                        -_KINDS.index(kind),
                        kind,
                        cell,
                    )
                )
    if not titles:
        return None
    *_, kind, cell = max(titles, key=lambda title: title[:4])
    # Some programs keep the title `Invoice` above `Credit note no. 17`.
    credit = next((title for title in titles if title[4] is Tag.CREDIT_NOTE), None)
    return (credit[4], credit[5]) if credit else (kind, cell)


def read_references(rows: Sequence[Row], table_rows: set[Row], kind: Tag, fields: Fields, is_scanned: bool) -> None:
    """Set the invoice's number, and those of the order, the preceding invoice and the payment."""
    first_item = min((row.index for row in table_rows), default=len(rows))
    found: dict[str, list[Found]] = defaultdict(list)
    for value in find_values(rows, _IDENTIFIER, table_rows):
        for path, rank in _fields_named(value, kind, value.row.index < first_item):
            found[path].append(Found(value.text, value.place, rank))
    if kind is Tag.CREDIT_NOTE and not found["number"]:
        # Some programs label a credit note's own number like an invoice's.
        found["number"] = [each for each in found["precedingInvoice"] if each.rank]
        found["precedingInvoice"] = [each for each in found["precedingInvoice"] if not each.rank]
    numbers = best_ranked(found["number"])
    if len({each.place.page for each in numbers}) == len(numbers) > 1 and numbers[0].rank < 2 and not is_scanned:
        raise several_invoices_error(f"the numbers {quote_list(each.value for each in numbers)}")
    fields.settle("number", found["number"], warn_if_missing=True)
    for path in ("orderNumber", "precedingInvoice", "paymentReference"):
        fields.settle(path, found[path])


def _fields_named(value: Labelled, kind: Tag, is_above_items: bool) -> Iterator[tuple[str, int]]:
    """Yield the field that the value's label names, if any, and how clearly it does."""
    for label in value.labels:
        if (
            not value.before.strip(" #:")
            and re.search(r"[^\W\d]", value.cell.text[value.end :])
            and not DATE.search(value.cell.text)
        ):
            return  # An address or a sentence that starts with a number.
        if label.has_only(Tag.NUMBER):
            label = _with_neighbour(value, label)
        if DATE.fullmatch(value.text) and (not label.has(Tag.NUMBER) or label.has(Tag.DATE)):
            return
        if (rank := _rank_as_number(label, kind, is_above_items)) is not None:
            is_other_invoice = kind is Tag.CREDIT_NOTE and label.has(Tag.INVOICE) and not label.has(Tag.CREDIT_NOTE)
            yield ("precedingInvoice", rank + 1) if is_other_invoice else ("number", rank)
        elif label.has(Tag.PRECEDING) and not label.has(Tag.DATE, Tag.ORDER, Tag.DUE, Tag.AMOUNT):
            yield "precedingInvoice", 0
        elif label.has(Tag.ORDER) and label.has_only(Tag.ORDER, Tag.NUMBER, Tag.BUYER, Tag.REFERENCE):
            yield "orderNumber", 0 if label.has(Tag.BUYER) else 1
        elif label.has(Tag.PAYMENT) and label.has(Tag.REFERENCE) and label.is_understood:
            yield "paymentReference", 0
        elif not label.has(Tag.NUMBER, *_OF_SOMETHING_ELSE) and not label.text.endswith(":"):
            continue
        return


def _with_neighbour(value: Labelled, label: Label) -> Label:
    """Complete a label that says only `No.` with the title or the heading next to it."""
    left = value.label_on_left
    neighbours = (left if left and left.has(*_KINDS) else None, value.label_above) if value.before.strip() else ()
    neighbour = next((each for each in neighbours if each and each.is_understood), None)
    return (
        read_label(f"{neighbour.text} {label.text}")
        if neighbour and neighbour.has(*_KINDS, *_OF_SOMETHING_ELSE) and not neighbour.has(Tag.DATE)
        else label
    )


def _rank_as_number(label: Label, kind: Tag, is_above_items: bool) -> int | None:
    names_document = label.has(Tag.INVOICE, Tag.CREDIT_NOTE) or (label.has(Tag.RECEIPT) and kind is not Tag.INVOICE)
    is_clear = label.has_only(*_NUMBER_TAGS) and not label.has(Tag.PRECEDING, Tag.TAX_ID)
    if is_clear and names_document:
        return (
            0
            if label.has(Tag.NUMBER) and is_above_items
            else 1
            if is_above_items
            else 3
            if label.has(Tag.NUMBER)
            else 5
        )
    if is_clear and label.has(Tag.DOCUMENT, Tag.RECEIPT):
        return 2 if label.has(Tag.NUMBER) else 4
    if label.has_only(Tag.NUMBER) and is_above_items:
        return 4
    if (
        names_document
        and label.unknown_words < (3 if label.has(Tag.NUMBER) else 2 if is_above_items else 0)
        and not label.has(*_OF_SOMETHING_ELSE)
    ):
        return 5
    return None
