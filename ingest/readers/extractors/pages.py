"""Makes one invoice of what an extractor found, which may be several pages with several candidates for a field."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ingest.readers.extractors.values import Stated, Values
from ingest.readers.invoices.shape import invoice, line_item
from ingest.readers.reading import Notes, listed, several_invoices
from loops.expressions.amounts import currency_codes

# In the order in which they are asked for the invoice's currency.
_TOTALS = ("total", "amountDue", "netTotal", "lineItemsTotal", "taxTotal")
_AMOUNTS = (*_TOTALS, "amount", "unitPrice", "base")
_DATES = ("issueDate", "dueDate")
_READ_AS = (
    dict.fromkeys(_AMOUNTS, Values.amount)
    | dict.fromkeys(_DATES, Values.date)
    | {"quantity": Values.quantity, "taxRate": Values.rate, "rate": Values.rate}
)
_HEADER = ("number", *_DATES, "orderNumber", *_TOTALS)
_NUMBER_LABEL = re.compile(r"^\W*(?:(?:invoice|receipt|number|no|nr)\b\W*)*")
# A doubtful number is more likely a misreading than a second invoice.
_CREDIBLE = Decimal("0.5")


class Fields(defaultdict[str, list[Stated]]):
    """The candidates for each key of the invoice shape."""

    def __init__(self) -> None:
        super().__init__(list)

    def add(self, key: str | None, stated: Stated) -> None:
        if key and stated.words:
            self[key].append(stated)

    def best(self, *keys: str) -> Stated | None:
        """The most confident, of the first key that has any."""
        candidates = next(filter(None, map(self.get, keys)), [])
        return max(candidates, key=lambda stated: stated.confidence or 0, default=None)


@dataclass
class Page:
    kind: str = "invoice"
    header: Fields = field(default_factory=Fields)
    lines: list[Fields] = field(default_factory=list)
    taxes: list[Fields] = field(default_factory=list)


def assemble(pages: list[Page], locale: str | None, notes: Notes) -> dict[str, Any]:
    _refuse_several_invoices(pages)
    header = _joined(page.header for page in pages)
    # A subtotal is the sum of the lines. It is also the net total, unless a discount or a charge follows it.
    if not any(re.search("[1-9]", stated.words) for stated in header["adjustment"]):
        header["netTotal"] = header["netTotal"] or header["lineItemsTotal"]
    lines, taxes = [line for page in pages for line in page.lines], [tax for page in pages for tax in page.taxes]
    values = Values(locale, _all([header, *lines, *taxes], _AMOUNTS), _all([header], _DATES), notes)
    _warn_of_equal_taxes(header, values)
    return invoice(
        next((page.kind for page in pages if page.kind != "invoice"), "invoice"),
        [stated.words for stated in header["payeeAccount"]],
        adjustments=[],
        **{key: _read(header, key, key, values) for key in _HEADER},
        currency=_currency(header, lines, taxes, notes),
        seller=_party(header, "seller"),
        buyer=_party(header, "buyer"),
        taxes=[
            {key: _read(tax, key, f"taxes.{index}.{key}", values) for key in ("rate", "base", "amount")}
            for index, tax in enumerate(taxes)
        ],
        lineItems=[_line(line, f"lineItems.{index}", values) for index, line in enumerate(lines)],
    )


def _joined(parts: Iterable[Fields]) -> Fields:
    joined = Fields()
    for part in parts:
        for key, candidates in part.items():
            joined[key] += candidates
    return joined


def _all(parts: list[Fields], keys: Iterable[str]) -> Iterator[Stated]:
    return (stated for part in parts for key in keys for stated in part.get(key, ()))


def _read(fields: Fields, key: str, place: str, values: Values) -> Any:
    if not (best := fields.best(key)):
        return None
    if len(fields[key]) > 1 and (key in _AMOUNTS or key == "number"):
        spell = _spelling if key == "number" else values.meaning
        if others := [stated.words for stated in fields[key] if spell(stated) != spell(best)]:
            message = (
                f"{place}: the extractor is most confident of {listed([best.words])}, but also found {listed(others)}."
            )
            values.notes.warn(message, place)
    return _READ_AS.get(key, Values.text)(values, best, place)


def _warn_of_equal_taxes(header: Fields, values: Values) -> None:
    """Two equal taxes, as India levies them, look like one that is printed twice. Only the total tells."""
    taxes = [values.meaning(stated) for stated in header["taxTotal"]]
    net, total = (best and values.meaning(best) for best in map(header.best, ("netTotal", "total")))
    if len(taxes) > 1 and len(set(taxes)) == 1 and isinstance(tax := taxes[0], Decimal):
        is_once = isinstance(net, Decimal) and isinstance(total, Decimal) and net + tax == total
        if tax and not is_once:
            message = f"taxTotal: the extractor found {tax:f} {len(taxes)} times, and it is counted once."
            values.notes.warn(message, "taxTotal")


def _line(line: Fields, place: str, values: Values) -> dict[str, Any]:
    confidences = [best.confidence for key in line if (best := line.best(key)) and best.confidence is not None]
    stated = {key: _read(line, key, f"{place}.{key}", values) for key in line if key != "confidence"}
    return line_item(**stated, confidence=min(confidences, default=None))


def _party(header: Fields, role: str) -> dict[str, Any]:
    name, tax_id = header.best(f"{role}.name", f"{role}.otherName"), header.best(f"{role}.vatId", f"{role}.taxId")
    return {"name": name and name.words, "taxId": tax_id and tax_id.words}


def _currency(header: Fields, lines: list[Fields], taxes: list[Fields], notes: Notes) -> str | None:
    named = header.best("currency")
    codes = [named.words.upper()] if named and named.words.upper() in currency_codes() else []
    for fields in [header, *lines]:
        codes += [code for key in _AMOUNTS if (best := fields.best(key)) for code in best.currencies()]
    if len(distinct := sorted({*codes, *(code for tax in _all(taxes, _AMOUNTS) for code in tax.currencies())})) > 1:
        notes.warn(f"The invoice mixes currencies ({', '.join(distinct[:10])}). Nothing was converted.", "currency")
    return codes[0] if codes else None


def _spelling(stated: Stated) -> str:
    return re.sub(r"\W", "", _NUMBER_LABEL.sub("", stated.words.casefold()))


def _refuse_several_invoices(pages: list[Page]) -> None:
    numbers = [best for page in pages if (best := page.header.best("number"))]
    credible = {
        _spelling(each): each.words for each in numbers if each.confidence is None or each.confidence >= _CREDIBLE
    }
    if len(credible) > 1:
        raise several_invoices(f"the numbers {listed(credible.values())}")
    # Receipts often have no number. A page's total alone may be a sum carried forward.
    totalled = [page.header for page in pages if page.header.best("total")]
    if len(totalled) > 1 and not all(header.best("number") for header in totalled):
        sellers, days, totals = (_distinct(totalled, key) for key in ("seller.name", "issueDate", "total"))
        if len(days) > 1 or (len(totals) > 1 and (len(sellers) > 1 or pages[0].kind == "receipt")):
            raise several_invoices(f"the totals {listed(totals)}")


def _distinct(headers: list[Fields], key: str) -> list[str]:
    return list({_spelling(best): best.words for header in headers if (best := header.best(key))}.values())
