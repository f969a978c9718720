"""Assembles one invoice from an extractor's pages, each of which may have several candidates for a field."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from ingest.readers.extractors.candidates import Candidate, Fields, Page
from ingest.readers.extractors.currencies import find_currency
from ingest.readers.extractors.selection import choose
from ingest.readers.extractors.totals import ADJUSTMENTS, read_totals
from ingest.readers.extractors.values import ValueParser
from ingest.readers.invoices.builders import build_invoice, build_line_item, build_party
from ingest.readers.reading import Notes, UnreadableDocument, quote_list, several_invoices_error
from loops.expressions.dates import readings
from loops.invoices.figures import priced_amount

# The amount fields, in the order in which they are searched for the invoice's currency.
_AMOUNT_KEYS = ("total", "amountDue", "netTotal", "lineItemsTotal", "taxTotal", *ADJUSTMENTS, "amount", "unitPrice")
_DATE_KEYS = ("issueDate", "dueDate")
_DATE_IN_TEXT = re.compile(r"(?<![\w./-])[0-9]{1,2}([./-])[0-9]{1,2}\1(?:19|20)[0-9]{2}(?![./-]?\w)")
_NUMBER_LABEL = re.compile(r"^\W*(?:(?:invoice|receipt|number|no|nr)\b\W*)*")
# An invoice number with a lower confidence is more likely a misreading than a second invoice.
_MIN_CONFIDENCE = Decimal("0.5")


def assemble(pages: list[Page], locale: str | None, notes: Notes) -> dict[str, Any]:
    """Build one invoice from the pages. Raises UnreadableDocument if they belong to several invoices."""
    _refuse_several_invoices(pages)
    header = _merge_fields(page.header for page in pages)
    lines, taxes = [line for page in pages for line in page.lines], [tax for page in pages for tax in page.taxes]
    amounts = [candidate for fields in [header, *lines] for candidate in fields.ranked(*_AMOUNT_KEYS)]
    named = [candidate._replace(currency=candidate.best_text.upper()) for candidate in header.ranked("currency")]
    currency = find_currency(named + amounts, pages, locale, notes)
    # Taxes are added only now because they may be in the seller's accounting currency, not the invoice's.
    amounts += [candidate for tax in taxes for candidate in tax.ranked("base", "amount")]
    dates = [candidate.text for candidate in header.ranked(*_DATE_KEYS, "otherDate")]
    dates += [found[0] for text in {page.text for page in pages} for found in _DATE_IN_TEXT.finditer(text)]
    parser = ValueParser(locale, currency, amounts, dates)
    try:
        parts = {
            "taxes": [_tax(tax, f"taxes.{index}", parser, notes) for index, tax in enumerate(taxes)],
            "lineItems": [_line(line, f"lineItems.{index}", parser, notes) for index, line in enumerate(lines)],
        }
        totals = read_totals(header, parts, parser, notes)
    except ArithmeticError:
        raise UnreadableDocument("The extractor's amounts have too many digits to be added up.") from None
    return build_invoice(
        next((page.kind for page in pages if page.kind != "invoice"), "invoice"),
        [candidate.best_text for candidate in header.ranked("payeeAccount", "otherAccount")],
        number=_invoice_number(header, notes),
        **{key: _date(header, key, parser, notes) for key in _DATE_KEYS},
        **{key: _best_text(header, key) for key in ("orderNumber", "paymentTerms", "paymentReference")},
        currency=currency,
        seller=_party(header, "seller"),
        buyer=_party(header, "buyer"),
        **totals,
        **parts,
    )


def _merge_fields(parts: Iterable[Fields]) -> Fields:
    merged = Fields()
    for part in parts:
        for key, candidates in part.items():
            merged[key] += candidates
    return merged


def _best_text(fields: Fields, *keys: str) -> str | None:
    best = fields.best(*keys)
    return best.best_text if best else None


def _invoice_number(header: Fields, notes: Notes) -> str | None:
    """Return the most confident invoice number, and warn if there are others."""
    number, *others = _distinct_texts(header.ranked("number")) or [""]
    if others:
        message = (
            f"number: the extractor is most confident of {quote_list([number])}, but also found {quote_list(others)}."
        )
        notes.warn(message, "number")
    return number or None


def _date(header: Fields, key: str, parser: ValueParser, notes: Notes) -> str | None:
    candidates = list(map(parser.date, header.ranked(key)))
    # Ignore candidates that are not dates at all, such as a time of day, unless there are no others.
    dates = [each for each in candidates if each.value or readings(each.candidate.best_text)]
    return choose(dates or candidates, key, notes)


def _party(header: Fields, role: str) -> dict[str, Any]:
    name = _best_text(header, f"{role}.name", f"{role}.otherName", f"{role}.remitName")
    return build_party(name, (candidate.best_text for candidate in header.ranked(f"{role}.vatId", f"{role}.taxId")))


def _tax(tax: Fields, path: str, parser: ValueParser, notes: Notes) -> dict[str, Any]:
    parsers = {"rate": parser.rate, "base": parser.amount, "amount": parser.amount}
    return {key: choose(list(map(read, tax.ranked(key))), f"{path}.{key}", notes) for key, read in parsers.items()}


def _line(line: Fields, path: str, parser: ValueParser, notes: Notes) -> dict[str, Any]:
    parsers = {"quantity": parser.quantity, "unitPrice": parser.price, "taxRate": parser.rate}
    item = {key: choose(list(map(read, line.ranked(key))), f"{path}.{key}", notes) for key, read in parsers.items()}
    amounts = list(map(parser.amount, line.ranked("amount")))
    item["amount"] = choose(amounts, f"{path}.amount", notes, {priced_amount(item)} - {None})
    item |= {key: _best_text(line, key) for key in ("sku", "description", "unit")}
    confidences = [best.confidence for key in line if (best := line.best(key)) and best.confidence is not None]
    return build_line_item(**item, confidence=min(confidences, default=None))


def _comparison_key(candidate: Candidate) -> str:
    """Normalise a candidate for comparison: no leading label, punctuation or case."""
    return re.sub(r"\W", "", _NUMBER_LABEL.sub("", candidate.best_text.casefold()))


def _distinct_texts(candidates: Iterable[Candidate | None]) -> list[str]:
    """List the candidates' texts. Of those that differ only in a label or punctuation, keep the first."""
    by_key: dict[str, str] = {}
    for candidate in filter(None, candidates):
        by_key.setdefault(_comparison_key(candidate), candidate.best_text)
    return list(by_key.values())


def _refuse_several_invoices(pages: list[Page]) -> None:
    numbers = [best for page in pages if (best := page.header.best("number"))]
    credible = _distinct_texts(
        each for each in numbers if each.confidence is None or each.confidence >= _MIN_CONFIDENCE
    )
    if len(credible) > 1:
        raise several_invoices_error(f"the numbers {quote_list(credible)}")
    # Receipts often have no number, so compare dates, sellers and totals. Different totals alone prove nothing, because
    # one may be a sum carried forward.
    with_total = [page.header for page in pages if page.header.best("total")]
    if len(with_total) > 1 and not all(header.best("number") for header in with_total):
        sellers, days, totals = (
            _distinct_texts(header.best(key) for header in with_total) for key in ("seller.name", "issueDate", "total")
        )
        if len(days) > 1 or (len(totals) > 1 and (len(sellers) > 1 or pages[0].kind == "receipt")):
            raise several_invoices_error(f"the totals {quote_list(totals)}")
