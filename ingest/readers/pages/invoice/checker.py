"""Decides whether a document's own arithmetic proves a reading. The reading is proved if no doubt is found.

Nothing here may be loosened to get more documents proved: a wrong amount that passes is paid without anyone looking.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from babel.numbers import get_currency_precision

from ingest.readers.pages.invoice.calculations import Calculation, possible_totals
from ingest.readers.pages.invoice.check_lines import check_lines
from ingest.readers.pages.invoice.check_taxes import check_taxes
from ingest.readers.pages.invoice.check_totals import check_totals
from ingest.readers.pages.invoice.doubts import Doubt
from loops.invoices.sums import check_sums


def check_calculation(calculation: Calculation) -> list[Doubt]:
    """List what the document's figures say against a calculation, the most telling first."""
    if not calculation.lines:
        return [Doubt("lineItems", "No lines with amounts were found")]
    doubts = [*check_lines(calculation), *check_totals(calculation), *check_taxes(calculation)]
    if not possible_totals(calculation.totals):
        doubts.insert(0, Doubt("total", "No amount is labelled as the total"))
    elif not calculation.reaches_total and not any(doubt.field == "total" for doubt in doubts):
        doubts.append(Doubt("total", f"The figures add up to {calculation.total:f}, which the document does not state"))
    return list(dict.fromkeys(doubts))


def check_rivals(chosen: Calculation, others: Sequence[Calculation]) -> Iterator[Doubt]:
    """Doubt a calculation if another one, which passes too, gives other sums."""
    for rival in others:
        for field, name in (("total", "total"), ("taxTotal", "tax")):
            own, other = (getattr(each, name) or 0 for each in (chosen, rival))
            if own != other:
                yield Doubt(field, f"The figures also allow a {name} of {other:f}, in place of {own:f}")
                return


def check_invoice_as_read(invoice: dict[str, Any], calculation: Calculation) -> Iterator[Doubt]:
    """Check what the arithmetic cannot see: the scale and the sign of the amounts. Then make the usual check of sums."""
    if total := calculation.total_figure:
        places = max(2, get_currency_precision(invoice["currency"] or ""))
        is_in_thousands = total.other_reading is not None and not total.decimals
        if total.value != round(total.value, places) or (is_in_thousands and (places > 2 or not invoice["currency"])):
            yield Doubt("total", f"It is unclear whether {total.text} has decimals or thousands")
        if total.value * calculation.total < 0 and invoice["kind"] != "creditNote":
            yield Doubt("total", f"The total of {total.text} does not have the sign of the lines")
    for problem in check_sums(invoice):
        if problem.severity == "error":
            yield Doubt(problem.field, problem.message)
