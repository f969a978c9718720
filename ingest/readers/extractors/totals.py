"""Reads the totals of a paper invoice, and lets their sums decide what an extractor leaves open.

It may find several totals, or one tax twice. Nor does it say whether a subtotal stands before or after a discount, or
includes tax.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import combinations, product
from typing import Any, NamedTuple

from common.values.arithmetic import Number, absolute, multiply, negate
from ingest.readers.extractors.choosing import choose, distinct
from ingest.readers.extractors.stated import Fields, Stated
from ingest.readers.extractors.values import Value, ValueReader
from ingest.readers.invoices.shape import adjustment
from ingest.readers.reading import Notes
from loops.invoices import figures
from loops.invoices.figures import add_up, distance

# The keys under which a reader gives adjustments, with the reason that each gets.
ADJUSTMENTS = {"discount": "Discount", "freight": "Freight", "serviceCharge": "Service charge", "tip": "Tip"}
# Bounds the search, which tries every combination.
_MAX_OPTIONS = 5


class _Fit(NamedTuple):
    """A choice of figures that adds up."""

    subtotal: Number | None
    # Those that lie between the subtotal and the total.
    adjustments: tuple[dict[str, Any], ...]
    tax: Number | None
    total: Number
    includes_tax: bool


def read_totals(header: Fields, parts: dict[str, Any], reader: ValueReader, notes: Notes) -> dict[str, Any]:
    """Give the invoice's sums and adjustments. `parts` has its `lineItems` and `taxes`."""
    subtotal_key = "netTotal" if header.get("netTotal") else "lineItemsTotal"
    subtotals, taxes, totals = (_candidates(header, key, reader) for key in (subtotal_key, "taxTotal", "total"))
    taxes += _taxes_together(taxes)
    adjustments = _read_adjustments(header, reader, notes)
    lines, tolerance = figures.sum_of_lines(parts), figures.rounding_tolerance(parts | {"adjustments": adjustments})

    tax_options = _options(taxes) or [figures.sum_of_taxes(parts)]
    fits = list(_find_fits(_options(subtotals) or [None], lines, adjustments, tax_options, _options(totals), tolerance))
    # That the tax is added is a better proof than that it is not.
    fits = [fit for fit in fits if not fit.includes_tax] or fits
    subtotal = choose(subtotals, subtotal_key, notes, {fit.subtotal for fit in fits} - {None})
    tax = choose(taxes, "taxTotal", notes, {fit.tax for fit in fits} - {None})
    total = choose(totals, "total", notes, {fit.total for fit in fits})

    fit = next((fit for fit in fits if (fit.subtotal, fit.total) == (subtotal, total)), None)
    after = list(fit.adjustments) if fit else adjustments
    # The others come before the subtotal, or are already in the lines, as a receipt's "You saved 5.00" is.
    before = [each for each in adjustments if each not in after] if len(after) < len(adjustments) else []
    if lines is None or subtotal is None or distance(add_up([lines, _sum(before)]), subtotal) > tolerance:
        before = []
    is_net = not after and not (fit and fit.includes_tax)
    lines_include_tax = bool(fit and fit.tax and is_net and lines and distance(lines, fit.total) <= tolerance)
    is_sum_of_lines = not before and not lines_include_tax and not (subtotal_key == "netTotal" and is_net)
    return {
        "lineItemsTotal": subtotal if is_sum_of_lines else None,
        "adjustments": before + after,
        "netTotal": subtotal if is_net else None,
        "taxTotal": tax,
        "total": total,
        **_read_payment(header, total, reader, notes),
    }


def _candidates(header: Fields, key: str, reader: ValueReader) -> list[Value]:
    """Read a field's candidates. A percentage, as in `Tax 19%`, is no rival of an amount."""
    ranked = header.ranked(key)
    return [reader.amount(each) for each in [each for each in ranked if not each.words.endswith("%")] or ranked]


def _options(candidates: list[Value]) -> list[Any]:
    return [each.value for each in distinct(candidates) if each.value is not None][:_MAX_OPTIONS]


def _taxes_together(taxes: list[Value]) -> list[Value]:
    """Offer the sum of the taxes as a candidate: two may be levied, as in India or Canada, or one printed twice."""
    amounts = [each.value for each in taxes]
    if len(amounts) < 2 or None in amounts:
        return []
    text = " + ".join(each.stated.words for each in taxes)
    return [Value(add_up(amounts), Stated(text))]


def _read_adjustments(header: Fields, reader: ValueReader, notes: Notes) -> list[dict[str, Any]]:
    """Read each discount and charge once, however often it is printed."""
    adjustments: dict[tuple[Any, str], dict[str, Any]] = {}
    for key, reason in ADJUSTMENTS.items():
        # "Free" and "0.00" adjust nothing.
        for each in distinct(_candidates(header, key, reader)):
            if re.search("[1-9]", each.stated.words):
                amount = choose([each], f"adjustments.{len(adjustments)}.amount", notes)
                # A discount is printed with or without a minus.
                signed = negate(absolute(amount)) if amount and key == "discount" else amount
                adjustments.setdefault((signed, reason), adjustment(signed, reason=reason))
    return list(adjustments.values())


def _find_fits(
    subtotals: list[Any],
    lines: Decimal | None,
    adjustments: list[dict[str, Any]],
    taxes: list[Any],
    totals: list[Any],
    tolerance: Decimal,
) -> Iterator[_Fit]:
    """Yield each choice of figures that adds up, those with the most adjustments first."""
    subsets = [tuple(adjustments)]
    if len(adjustments) <= _MAX_OPTIONS and all(each["amount"] for each in adjustments):
        subsets += [each for size in reversed(range(len(adjustments))) for each in combinations(adjustments, size)]
    for subset, subtotal, tax, total in product(subsets, subtotals, taxes, totals):
        if (start := lines if subtotal is None else subtotal) is None:
            continue
        # Where no tax was found, a somewhat larger total may be this one with tax.
        if tax is None and any(total < other <= multiply(total, Decimal("1.5")) for other in totals):
            continue
        if distance(add_up([start, _sum(subset), tax]), total) <= tolerance:
            yield _Fit(subtotal, subset, tax, total, includes_tax=False)
        elif distance(add_up([start, _sum(subset)]), total) <= tolerance:
            yield _Fit(subtotal, subset, tax, total, includes_tax=True)


def _sum(adjustments: Any) -> Decimal:
    return add_up(each["amount"] for each in adjustments)


def _read_payment(header: Fields, total: Number | None, reader: ValueReader, notes: Notes) -> dict[str, Any]:
    dues = _candidates(header, "amountDue", reader)
    paid = choose(_candidates(header, "prepaid", reader), "prepaid", notes)
    prepaid = paid and absolute(paid)
    due = choose(dues, "amountDue", notes, [] if total is None else [add_up([total, negate(prepaid or 0)])])
    # A payment since the last invoice may have settled that one. It is this one's only if the amount due shows it.
    if total is not None and due is not None:
        recent = (absolute(amount) for amount in _options(_candidates(header, "paidSinceLastInvoice", reader)))
        prepaid = next((amount for amount in recent if add_up([due, amount]) == total), prepaid)
    return {"prepaid": prepaid, "amountDue": due}
