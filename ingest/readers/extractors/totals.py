"""Reads the totals of a scanned invoice, and uses arithmetic to resolve what the extractor leaves ambiguous.

An extractor may find several totals, or the same tax twice. It also does not say whether a subtotal comes before or
after a discount, or whether it includes tax.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import combinations, product
from typing import Any, NamedTuple

from common.values.arithmetic import Number, absolute, multiply, negate
from ingest.readers.extractors.candidates import Candidate, Fields
from ingest.readers.extractors.selection import choose, distinct
from ingest.readers.extractors.values import ParsedValue, ValueParser
from ingest.readers.invoices.builders import build_adjustment
from ingest.readers.reading import Notes
from loops.invoices import figures
from loops.invoices.figures import add_up, distance

# The header keys that hold adjustments, and the `reason` that each gets in the invoice.
ADJUSTMENTS = {"discount": "Discount", "freight": "Freight", "serviceCharge": "Service charge", "tip": "Tip"}
# Limits the search, which tries every combination.
_MAX_OPTIONS = 5


class _Combination(NamedTuple):
    """A combination of candidates that adds up."""

    subtotal: Number | None
    # The adjustments that apply between the subtotal and the total.
    adjustments: tuple[dict[str, Any], ...]
    tax: Number | None
    total: Number
    includes_tax: bool


def read_totals(header: Fields, parts: dict[str, Any], parser: ValueParser, notes: Notes) -> dict[str, Any]:
    """Return the invoice's sums and adjustments. `parts` holds its `lineItems` and `taxes`."""
    subtotal_key = "netTotal" if header.get("netTotal") else "lineItemsTotal"
    subtotals, taxes, totals = (_parse_amounts(header, key, parser) for key in (subtotal_key, "taxTotal", "total"))
    taxes += _combined_tax(taxes)
    adjustments = _read_adjustments(header, parser, notes)
    lines, tolerance = figures.sum_of_lines(parts), figures.rounding_tolerance(parts | {"adjustments": adjustments})

    tax_options = _options(taxes) or [figures.sum_of_taxes(parts)]
    matches = list(
        _find_combinations(_options(subtotals) or [None], lines, adjustments, tax_options, _options(totals), tolerance)
    )
    # A sum that works with the tax added is stronger evidence than one that works without it.
    matches = [match for match in matches if not match.includes_tax] or matches
    subtotal = choose(subtotals, subtotal_key, notes, {match.subtotal for match in matches} - {None})
    tax = choose(taxes, "taxTotal", notes, {match.tax for match in matches} - {None})
    total = choose(totals, "total", notes, {match.total for match in matches})

    match = next((match for match in matches if (match.subtotal, match.total) == (subtotal, total)), None)
    after = list(match.adjustments) if match else adjustments
    # The remaining adjustments either precede the subtotal or are already in the lines, like a receipt's "You saved
    # 5.00".
    before = [each for each in adjustments if each not in after] if len(after) < len(adjustments) else []
    if lines is None or subtotal is None or distance(add_up([lines, _sum(before)]), subtotal) > tolerance:
        before = []
    is_net = not after and not (match and match.includes_tax)
    lines_include_tax = bool(match and match.tax and is_net and lines and distance(lines, match.total) <= tolerance)
    is_sum_of_lines = not before and not lines_include_tax and not (subtotal_key == "netTotal" and is_net)
    return {
        "lineItemsTotal": subtotal if is_sum_of_lines else None,
        "adjustments": before + after,
        "netTotal": subtotal if is_net else None,
        "taxTotal": tax,
        "total": total,
        **_read_payment(header, total, parser, notes),
    }


def _parse_amounts(header: Fields, key: str, parser: ValueParser) -> list[ParsedValue]:
    """Parse a field's candidates as amounts. Percentages, as in `Tax 19%`, count only if there is nothing else."""
    ranked = header.ranked(key)
    return [parser.amount(each) for each in [each for each in ranked if not each.best_text.endswith("%")] or ranked]


def _options(candidates: list[ParsedValue]) -> list[Any]:
    """List the distinct values to try in the search."""
    return [each.value for each in distinct(candidates) if each.value is not None][:_MAX_OPTIONS]


def _combined_tax(taxes: list[ParsedValue]) -> list[ParsedValue]:
    """Return the sum of several taxes as one more candidate.

    The invoice may levy two taxes, as in India or Canada, or may print one tax twice. The totals decide.
    """
    amounts = [each.value for each in taxes]
    if len(amounts) < 2 or None in amounts:
        return []
    text = " + ".join(each.candidate.best_text for each in taxes)
    return [ParsedValue(add_up(amounts), Candidate(text))]


def _read_adjustments(header: Fields, parser: ValueParser, notes: Notes) -> list[dict[str, Any]]:
    """Read each discount and charge once, however often it is printed."""
    adjustments: dict[tuple[Any, str], dict[str, Any]] = {}
    for key, reason in ADJUSTMENTS.items():
        # Candidates such as "Free" and "0.00" are skipped.
        for each in distinct(_parse_amounts(header, key, parser)):
            if re.search("[1-9]", each.candidate.best_text):
                amount = choose([each], f"adjustments.{len(adjustments)}.amount", notes)
                # A discount may be printed with or without a minus sign.
                signed = negate(absolute(amount)) if amount and key == "discount" else amount
                adjustments.setdefault((signed, reason), build_adjustment(signed, reason=reason))
    return list(adjustments.values())


def _find_combinations(
    subtotals: list[Any],
    lines: Decimal | None,
    adjustments: list[dict[str, Any]],
    taxes: list[Any],
    totals: list[Any],
    tolerance: Decimal,
) -> Iterator[_Combination]:
    """Yield each combination that adds up, those with the most adjustments first."""
    subsets = [tuple(adjustments)]
    if len(adjustments) <= _MAX_OPTIONS and all(each["amount"] for each in adjustments):
        subsets += [each for size in reversed(range(len(adjustments))) for each in combinations(adjustments, size)]
    for subset, subtotal, tax, total in product(subsets, subtotals, taxes, totals):
        if (start := lines if subtotal is None else subtotal) is None:
            continue
        # If no tax was found, a slightly larger total may be this one plus tax, so do not confirm this one.
        if tax is None and any(total < other <= multiply(total, Decimal("1.5")) for other in totals):
            continue
        if distance(add_up([start, _sum(subset), tax]), total) <= tolerance:
            yield _Combination(subtotal, subset, tax, total, includes_tax=False)
        elif distance(add_up([start, _sum(subset)]), total) <= tolerance:
            yield _Combination(subtotal, subset, tax, total, includes_tax=True)


def _sum(adjustments: Any) -> Decimal:
    return add_up(each["amount"] for each in adjustments)


def _read_payment(header: Fields, total: Number | None, parser: ValueParser, notes: Notes) -> dict[str, Any]:
    """Return the `prepaid` and `amountDue` fields."""
    dues = _parse_amounts(header, "amountDue", parser)
    paid = choose(_parse_amounts(header, "prepaid", parser), "prepaid", notes)
    prepaid = paid and absolute(paid)
    due = choose(dues, "amountDue", notes, [] if total is None else [add_up([total, negate(prepaid or 0)])])
    # A payment since the last invoice may have been for that invoice. Count it only if it explains the amount due.
    if total is not None and due is not None:
        recent = (absolute(amount) for amount in _options(_parse_amounts(header, "paidSinceLastInvoice", parser)))
        prepaid = next((amount for amount in recent if add_up([due, amount]) == total), prepaid)
    return {"prepaid": prepaid, "amountDue": due}
