"""Checks that each amount among the totals is one that its label allows it to be."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import accumulate, combinations

from ingest.readers.pages.invoice.proof.calculations import Calculation, possible_adjustments, subset_sums
from ingest.readers.pages.invoice.proof.doubts import Doubt, quote
from ingest.readers.pages.invoice.roles import ADJUSTMENTS, SUMS, Role
from ingest.readers.pages.invoice.totals.stated import Stated
from ingest.readers.pages.invoice.vocabulary import Tag
from loops.invoices.figures import CENT, add_up

_MAX_SECTIONS = 300
_MAX_REPETITIONS = 5


def check_totals(calculation: Calculation) -> Iterator[Doubt]:
    """Yield a doubt for each stated amount that the calculation does not account for."""
    allowed = _allowed_values(calculation)
    accounted = {each.stated for each in calculation.adjustments}
    for stated in calculation.totals.stated:
        # `Less discount` may label what is left after it, and `Total fees` the sum of the lines.
        may_be_subtotal = stated.label.has(Tag.AFTER if stated.role is Role.DISCOUNT else Tag.TOTAL)
        if abs(stated.value) in allowed[stated.role] or (
            stated.role in ADJUSTMENTS and may_be_subtotal and abs(stated.value) in allowed[Role.SUBTOTAL]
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


def _allowed_values(calculation: Calculation) -> dict[Role, set[Decimal]]:
    """Return, for each role, what a figure may be in this calculation. Signs are left out."""
    totals, lines, zero = calculation.totals, calculation.lines, Decimal(0)
    line_discounts = _line_discounts(calculation)
    adjustments = subset_sums([each.amount for each in calculation.adjustments])
    total = {calculation.total, calculation.total + calculation.rounding}
    taxes = {calculation.tax or zero, *(row.amount.value for row in totals.taxes if row.amount)}
    taxes.add(add_up(line.tax.value for line in lines if line.tax))
    bases = {row.base.value for row in totals.taxes if row.base}
    by_rate = {
        add_up(line.amount for line in lines if line.tax_rate == rate) for rate in {each.tax_rate for each in lines}
    }
    # On the way from the lines to the total. They include tax if the lines do.
    subtotals = {calculation.line_sum + each for each in adjustments} | _section_sums(calculation) | by_rate
    subtotals |= {abs(calculation.line_sum) + each for each in line_discounts}
    subtotals.add(add_up(line.other_amounts[-1].value for line in lines if line.other_amounts))
    nets = {calculation.net} | bases | (set() if calculation.prices_include_tax else subtotals)
    gross = total | {row.gross.value for row in totals.taxes if row.gross}
    gross |= {calculation.total - each for each in adjustments}
    # In Romance languages, and before a discount, a gross amount may be one without tax.
    gross |= (
        subtotals
        if calculation.prices_include_tax or calculation.adjustments or line_discounts
        else {calculation.line_sum}
    )
    allowed = {
        Role.SUBTOTAL: subtotals | nets | gross,
        Role.CARRIED: subtotals,
        Role.NET: nets,
        Role.GROSS: gross,
        Role.TOTAL: subtotals | nets | gross | taxes | calculation.amounts_due,
        Role.TAX: taxes,
        Role.DISCOUNT: line_discounts,
        Role.CHARGE: {line.amount for line in lines[-3:] if line.item.main.role is Role.CHARGE},
        Role.ROUNDING: {calculation.rounding} if abs(calculation.rounding) < 1 else set(),
        Role.DUE: calculation.amounts_due,
        Role.CHANGE: calculation.amounts_due,
        **dict.fromkeys([Role.PAID, Role.WITHHELD], _payments(calculation)),
    }
    allowed[Role.UNKNOWN] = adjustments.union(*allowed.values())
    # It is no part of this invoice. If it is misread, the amount due does not fit.
    allowed[Role.OLD_BALANCE] = {each.value for each in totals.with_role(Role.OLD_BALANCE)[:1]}
    # A total of 0 would claim that there is nothing to pay. Any other figure of 0 changes nothing.
    may_be_zero = set(allowed) - {Role.DUE, Role.GROSS, Role.TOTAL}
    return {
        role: {abs(value) for value in values} | ({zero} if role in may_be_zero else set())
        for role, values in allowed.items()
    }


def _line_discounts(calculation: Calculation) -> set[Decimal]:
    """Return the sum of the lines' own discounts, which the totals may repeat. Programs round it differently."""
    pricings = [
        (line.pricing, line.amount) for line in calculation.lines if line.pricing and line.pricing.has_adjustment
    ]
    discount = round(
        add_up(
            abs(each.quantity.value * each.price.value) / each.base_quantity - abs(amount) for each, amount in pricings
        ),
        2,
    )
    return {discount + cents * CENT for cents in range(-2, 3)} if discount else set()


def _section_sums(calculation: Calculation) -> set[Decimal]:
    """Return the sums of the lines between any two subtotals or page breaks."""
    lines = calculation.lines
    sum_rows = {each.row.index for each in calculation.totals.with_role(*SUMS, Role.CARRIED, Role.UNKNOWN)}
    running = [Decimal(0), *accumulate(line.amount for line in lines)]
    breaks = [0]
    for index in range(1, len(lines)):
        upper, lower = lines[index - 1].item.main.row, lines[index].item.main.row
        if upper.page != lower.page or not sum_rows.isdisjoint(range(upper.index, lower.index)):
            breaks.append(index)
    return {running[end] - running[start] for start, end in combinations([*breaks[:_MAX_SECTIONS], len(lines)], 2)}


def _payments(calculation: Calculation) -> set[Decimal]:
    """Return the payments that are confirmed, because they settle the total or leave what is stated as due."""
    payments = [abs(each.value) for each in calculation.totals.with_role(Role.PAID, Role.WITHHELD)]
    rests = {Decimal(0), *(abs(each.value) for each in calculation.totals.with_role(Role.DUE, Role.CHANGE, Role.TOTAL))}
    totals = calculation.amounts_owed | {each.value for each in calculation.totals.with_role(Role.OLD_BALANCE)}
    settling = {abs(total + sign * rest) for total in totals for rest in rests for sign in (1, -1)}
    return {
        payment
        for index, payment in enumerate(payments[:20])
        if any(payment + others in settling for others in subset_sums(payments[:index] + payments[index + 1 :]))
    }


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
        ADJUSTMENTS, "adjustments"
    )
    return Doubt(fields.get(stated.role), f"{printed} fits into none of the sums")
