"""Makes one invoice of what an extractor found, which may be several pages with several candidates for a field."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from ingest.readers.extractors.choosing import choose
from ingest.readers.extractors.currencies import find_currency
from ingest.readers.extractors.stated import Fields, Page, Stated
from ingest.readers.extractors.totals import ADJUSTMENTS, read_totals
from ingest.readers.extractors.values import ValueReader
from ingest.readers.invoices.shape import invoice, line_item, party
from ingest.readers.reading import Notes, UnreadableDocument, listed, several_invoices
from loops.expressions.dates import readings
from loops.invoices.figures import priced_amount

# In the order in which they are asked for the invoice's currency.
_AMOUNTS = ("total", "amountDue", "netTotal", "lineItemsTotal", "taxTotal", *ADJUSTMENTS, "amount", "unitPrice")
_DATES = ("issueDate", "dueDate")
_DATE_IN_TEXT = re.compile(r"(?<![\w./-])[0-9]{1,2}([./-])[0-9]{1,2}\1(?:19|20)[0-9]{2}(?![./-]?\w)")
_NUMBER_LABEL = re.compile(r"^\W*(?:(?:invoice|receipt|number|no|nr)\b\W*)*")
# A doubtful number is more likely a misreading than a second invoice.
_CREDIBLE = Decimal("0.5")


def assemble(pages: list[Page], locale: str | None, notes: Notes) -> dict[str, Any]:
    """Build the invoice that the pages make up."""
    _refuse_several_invoices(pages)
    header = _joined(page.header for page in pages)
    lines, taxes = [line for page in pages for line in page.lines], [tax for page in pages for tax in page.taxes]
    amounts = [stated for fields in [header, *lines] for stated in fields.ranked(*_AMOUNTS)]
    named = [stated._replace(currency=stated.words.upper()) for stated in header.ranked("currency")]
    currency = find_currency(named + amounts, pages, locale, notes)
    # Taxes may be listed in the currency that the seller accounts in, so they had no say in the invoice's.
    amounts += [stated for tax in taxes for stated in tax.ranked("base", "amount")]
    dates = [stated.text for stated in header.ranked(*_DATES, "otherDate")]
    dates += [found[0] for text in {page.text for page in pages} for found in _DATE_IN_TEXT.finditer(text)]
    reader = ValueReader(locale, currency, amounts, dates)
    try:
        parts = {
            "taxes": [_tax(tax, f"taxes.{index}", reader, notes) for index, tax in enumerate(taxes)],
            "lineItems": [_line(line, f"lineItems.{index}", reader, notes) for index, line in enumerate(lines)],
        }
        totals = read_totals(header, parts, reader, notes)
    except ArithmeticError:
        raise UnreadableDocument("The extractor's figures have too many digits to be added up.") from None
    return invoice(
        next((page.kind for page in pages if page.kind != "invoice"), "invoice"),
        [stated.words for stated in header.ranked("payeeAccount", "otherAccount")],
        number=_number(header, notes),
        **{key: _date(header, key, reader, notes) for key in _DATES},
        **{key: _text(header, key) for key in ("orderNumber", "paymentTerms", "paymentReference")},
        currency=currency,
        seller=_party(header, "seller"),
        buyer=_party(header, "buyer"),
        **totals,
        **parts,
    )


def _joined(parts: Iterable[Fields]) -> Fields:
    joined = Fields()
    for part in parts:
        for key, candidates in part.items():
            joined[key] += candidates
    return joined


def _text(fields: Fields, *keys: str) -> str | None:
    best = fields.best(*keys)
    return best.words if best else None


def _number(header: Fields, notes: Notes) -> str | None:
    number, *others = _distinct(header.ranked("number")) or [""]
    if others:
        message = f"number: the extractor is most confident of {listed([number])}, but also found {listed(others)}."
        notes.warn(message, "number")
    return number or None


def _date(header: Fields, key: str, reader: ValueReader, notes: Notes) -> str | None:
    candidates = list(map(reader.date, header.ranked(key)))
    # What is no date at all, such as a time of day, is no rival of one.
    dates = [each for each in candidates if each.value or readings(each.stated.words)]
    return choose(dates or candidates, key, notes)


def _party(header: Fields, role: str) -> dict[str, Any]:
    name = _text(header, f"{role}.name", f"{role}.otherName", f"{role}.remitName")
    return party(name, (stated.words for stated in header.ranked(f"{role}.vatId", f"{role}.taxId")))


def _tax(tax: Fields, place: str, reader: ValueReader, notes: Notes) -> dict[str, Any]:
    readers = {"rate": reader.rate, "base": reader.amount, "amount": reader.amount}
    return {key: choose(list(map(read, tax.ranked(key))), f"{place}.{key}", notes) for key, read in readers.items()}


def _line(line: Fields, place: str, reader: ValueReader, notes: Notes) -> dict[str, Any]:
    readers = {"quantity": reader.quantity, "unitPrice": reader.price, "taxRate": reader.rate}
    item = {key: choose(list(map(read, line.ranked(key))), f"{place}.{key}", notes) for key, read in readers.items()}
    amounts = list(map(reader.amount, line.ranked("amount")))
    item["amount"] = choose(amounts, f"{place}.amount", notes, {priced_amount(item)} - {None})
    item |= {key: _text(line, key) for key in ("sku", "description", "unit")}
    confidences = [best.confidence for key in line if (best := line.best(key)) and best.confidence is not None]
    return line_item(**item, confidence=min(confidences, default=None))


def _spelling(stated: Stated) -> str:
    return re.sub(r"\W", "", _NUMBER_LABEL.sub("", stated.words.casefold()))


def _distinct(candidates: Iterable[Stated | None]) -> list[str]:
    """List the candidates' words, with only the first of those that differ in a label or punctuation."""
    firsts: dict[str, str] = {}
    for stated in filter(None, candidates):
        firsts.setdefault(_spelling(stated), stated.words)
    return list(firsts.values())


def _refuse_several_invoices(pages: list[Page]) -> None:
    numbers = [best for page in pages if (best := page.header.best("number"))]
    credible = _distinct(each for each in numbers if each.confidence is None or each.confidence >= _CREDIBLE)
    if len(credible) > 1:
        raise several_invoices(f"the numbers {listed(credible)}")
    # Receipts often have no number. A page's total alone may be a sum carried forward.
    totalled = [page.header for page in pages if page.header.best("total")]
    if len(totalled) > 1 and not all(header.best("number") for header in totalled):
        sellers, days, totals = (
            _distinct(header.best(key) for header in totalled) for key in ("seller.name", "issueDate", "total")
        )
        if len(days) > 1 or (len(totals) > 1 and (len(sellers) > 1 or pages[0].kind == "receipt")):
            raise several_invoices(f"the totals {listed(totals)}")
