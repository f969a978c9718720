"""Decides whether a document's own arithmetic proves a reading. The reading is proved if no doubt is found.

Nothing here may be loosened to get more documents proved: a wrong amount that passes is paid without anyone looking.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from ingest.readers.pages.invoice.proof.calculations import Calculation
from ingest.readers.pages.invoice.proof.doubts import Doubt
from ingest.readers.pages.invoice.proof.lines import check_lines
from ingest.readers.pages.invoice.proof.taxes import check_taxes
from ingest.readers.pages.invoice.proof.totals import check_totals
from loops.invoices.sums import check_sums


def choose_calculation(calculations: Iterable[Calculation]) -> tuple[Calculation, list[Doubt]]:
    """Return the calculation that the document has the least against, and what it has. Of equals, the first wins."""
    doubts = {each: _check(each) for each in calculations}
    best = min(doubts, key=lambda each: (not each.reaches_total, len(doubts[each]), each.prices_include_tax))
    return best, doubts[best] or list(_check_rivals(best, (each for each in doubts if not doubts[each])))


def check_usual_sums(invoice: dict[str, Any]) -> Iterator[Doubt]:
    """Make the check of a `validation` node, so that a proved reading never fails there."""
    return (Doubt(each.field, each.message) for each in check_sums(invoice) if each.severity == "error")


def _check(calculation: Calculation) -> list[Doubt]:
    """List what the document's figures say against a calculation, the most telling first."""
    if not calculation.lines:
        return [Doubt("lineItems", "No lines with amounts were found")]
    doubts = [*check_lines(calculation), *check_totals(calculation), *check_taxes(calculation)]
    if not calculation.totals.possible_totals:
        doubts.insert(0, Doubt("total", "No amount is labelled as the total"))
    elif not calculation.reaches_total and not any(doubt.field == "total" for doubt in doubts):
        doubts.append(Doubt("total", f"The figures add up to {calculation.total:f}, which the document does not state"))
    return list(dict.fromkeys(doubts))


def _check_rivals(chosen: Calculation, passing: Iterable[Calculation]) -> Iterator[Doubt]:
    """Doubt a calculation if another one, which passes too, gives another total or another tax."""
    for rival in passing:
        if rival.total != chosen.total:
            yield Doubt("total", f"The figures also allow a total of {rival.total:f}, in place of {chosen.total:f}")
            return
        if rival.net != chosen.net:
            yield Doubt("netTotal", f"The figures also allow a net total of {rival.net:f}, in place of {chosen.net:f}")
            return
