"""Checks that each amount among the totals is one that its label allows it to be."""

from collections.abc import Iterator
from decimal import Decimal

from ingest.readers.pages.invoice.proof.allowed import allowed_values
from ingest.readers.pages.invoice.proof.calculations import Calculation, possible_adjustments
from ingest.readers.pages.invoice.proof.doubts import Doubt, quote
from ingest.readers.pages.invoice.proof.subsets import subset_sums
from ingest.readers.pages.invoice.roles import ADJUSTMENT_ROLES, Role
from ingest.readers.pages.invoice.totals.stated import Stated
from ingest.readers.pages.invoice.vocabulary import Tag
from loops.invoices.figures import add_up

_MAX_REPETITIONS = 5


def check_totals(calculation: Calculation) -> Iterator[Doubt]:
    """Yield a doubt for each stated amount that the calculation does not account for."""
    allowed = allowed_values(calculation)
    accounted = {each.stated for each in calculation.adjustments}
    for stated in calculation.totals.stated:
        # `Less discount` may label what is left after it, and `Total fees` the sum of the lines.
        may_be_subtotal = stated.label.has(Tag.AFTER if stated.role is Role.DISCOUNT else Tag.TOTAL)
        if abs(stated.value) in allowed[stated.role] or (
            stated.role in ADJUSTMENT_ROLES and may_be_subtotal and abs(stated.value) in allowed[Role.SUBTOTAL]
        ):
            accounted.add(stated)
    accounted |= _repeated_adjustments(calculation, accounted)
    return (_doubt(each, calculation) for each in calculation.totals.stated if each not in accounted)


def _repeated_adjustments(calculation: Calculation, accounted: set[Stated]) -> set[Stated]:
    """Return the other discounts and charges if they only repeat the calculation's, as a summary does.

    They must repeat them in full. Otherwise, leaving out one of two equal charges could make up for a lost line.
    """
    others = [
        each for each in possible_adjustments(calculation.totals, calculation.line_sum) if each.stated not in accounted
    ]
    applied = [each.amount for each in calculation.adjustments]
    repeated = [each.amount for each in others]
    # A summary has discounts and charges apart, or offset against each other.
    are_apart = all(
        _is_multiple([each for each in repeated if each * sign > 0], [each for each in applied if each * sign > 0])
        for sign in (1, -1)
    )
    are_parts = {abs(each) for each in repeated} <= {abs(each) for each in subset_sums(applied)}
    if not are_parts or not (are_apart or _is_multiple(repeated, applied)):
        return set()
    # A row right beside an adjustment is another one, unless it is their total.
    rows = {each.stated.row.index + step for each in calculation.adjustments for step in (-1, 1)}
    stated = (each.stated for each in others)
    return {each for each in stated if each.row.index not in rows or each.label.has(Tag.TOTAL) or each.is_in_table}


def _is_multiple(repeated: list[Decimal], applied: list[Decimal]) -> bool:
    return add_up(repeated) in {times * add_up(applied) for times in range(_MAX_REPETITIONS)}


def _doubt(stated: Stated, calculation: Calculation) -> Doubt:
    printed = quote(stated.label, stated.figure)
    lines = "The lines and adjustments" if calculation.adjustments else "The lines"
    if stated.role in (Role.SUBTOTAL, Role.CARRIED):
        return Doubt("lineItems", f"The lines add up to {calculation.line_sum:f}, which does not explain {printed}")
    if stated.role is Role.NET:
        return Doubt(
            "netTotal", f"Without tax, {lines.lower()} add up to {calculation.net:f}, but the document has {printed}"
        )
    if stated.role in (Role.TOTAL, Role.GROSS, Role.DUE):
        field = "amountDue" if stated.role is Role.DUE and calculation.total_figure else "total"
        with_tax = ", with tax," if calculation.tax else ""
        return Doubt(field, f"{lines}{with_tax} add up to {calculation.total:f}, but the document has {printed}")
    fields = {Role.TAX: "taxTotal", Role.PAID: "prepaid", Role.ROUNDING: "rounding"} | dict.fromkeys(
        ADJUSTMENT_ROLES, "adjustments"
    )
    return Doubt(fields.get(stated.role), f"{printed} fits into none of the sums")
