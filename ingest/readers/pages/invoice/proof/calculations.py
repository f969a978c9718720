"""Lists the ways in which a document's lines, adjustments and tax could make up its total."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import product
from typing import NamedTuple

from common.values.arithmetic import round_half_up
from ingest.readers.pages.invoice.figures import Figure
from ingest.readers.pages.invoice.proof.payments import Payments
from ingest.readers.pages.invoice.proof.subsets import subsets
from ingest.readers.pages.invoice.roles import ADJUSTMENT_ROLES, Role
from ingest.readers.pages.invoice.table.lines import Line
from ingest.readers.pages.invoice.totals.stated import Stated, Totals
from ingest.readers.pages.invoice.vocabulary import Tag
from loops.invoices.figures import add_up, percent_of

_MAX_CALCULATIONS = 20


class Adjustment(NamedTuple):
    stated: Stated
    # Negative for a discount, however it is printed.
    amount: Decimal


@dataclass(frozen=True, eq=False)
class Calculation:
    """One way from the lines to the total. The checker decides whether the document confirms it."""

    lines: Sequence[Line]
    totals: Totals
    line_sum: Decimal
    adjustments: Sequence[Adjustment]
    # None if the document charges no tax, or does not say how much its prices include.
    tax: Decimal | None
    prices_include_tax: bool
    rounding: Decimal = Decimal(0)

    @cached_property
    def adjusted_sum(self) -> Decimal:
        return self.line_sum + add_up(each.amount for each in self.adjustments)

    @property
    def net(self) -> Decimal:
        return self.adjusted_sum - (self.tax or 0) if self.prices_include_tax else self.adjusted_sum

    @property
    def total(self) -> Decimal:
        return self.net + (self.tax or 0)

    @cached_property
    def total_figure(self) -> Figure | None:
        """The figure that states the total, before or after rounding."""
        due = {each.figure for each in self.totals.with_role(Role.DUE)} if self._discounts_a_stated_total() else set()
        figures = [each for each in self.totals.possible_totals if each not in due]
        wanted = (abs(self.total), abs(self.total + self.rounding))
        return next((each for value in wanted for each in figures if abs(each.value) == value), None)

    @cached_property
    def payments(self) -> Payments:
        return Payments(self.totals, self.total, self.rounding)

    @property
    def reaches_total(self) -> bool:
        """Whether the document states this total, or else what is left of it after a payment."""
        return bool(self.total_figure) or self.payments.is_part_paid

    def _discounts_a_stated_total(self) -> bool:
        """Return whether a discount follows a total with tax. It may be one for paying early, and so no adjustment."""
        discount = add_up(each.amount for each in self.adjustments if each.stated.role is Role.DISCOUNT)
        totals = (abs(each.value) for each in self.totals.with_role(Role.TOTAL, Role.GROSS))
        return bool(self.tax and discount and not self.prices_include_tax and abs(self.total - discount) in totals)


def list_calculations(lines: Sequence[Line], totals: Totals) -> list[Calculation]:
    """Return the calculations that arrive at a stated total. If none does, return the most obvious ones."""
    line_sums = _line_sums(lines)
    adjustments = possible_adjustments(totals, line_sums[0])
    roundings = [sign * each.value for each in totals.with_role(Role.ROUNDING)[:1] for sign in (1, -1)] or [Decimal(0)]
    calculations = [
        Calculation(lines, totals, line_sum, chosen, tax, prices_include_tax, rounding)
        for line_sum, chosen, rounding in product(line_sums, subsets(adjustments), roundings)
        for tax, prices_include_tax in _taxes(lines, totals, line_sum + add_up(each.amount for each in chosen))
    ]
    fitting = [each for each in calculations if each.reaches_total]
    obvious = [each for each in calculations if len(each.adjustments) in (0, len(adjustments))]
    return (fitting or obvious)[:_MAX_CALCULATIONS]


def possible_adjustments(totals: Totals, line_sum: Decimal) -> list[Adjustment]:
    sign = -1 if line_sum < 0 else 1
    return [Adjustment(each, _signed(each, sign)) for each in totals.with_role(*ADJUSTMENT_ROLES) if each.value]


def _line_sums(lines: Sequence[Line]) -> list[Decimal]:
    """Return the sum of the lines. Some programs add them up before they round them, which gives a second sum."""
    printed = add_up(line.amount for line in lines)
    exact = list(map(_unrounded, lines))
    if any(round_half_up(value, 2) != line.amount for value, line in zip(exact, lines, strict=True)):
        return [printed]
    return list(dict.fromkeys([printed, round_half_up(add_up(exact), 2)]))


def _unrounded(line: Line) -> Decimal:
    if line.pricing:
        return line.pricing.exact.copy_sign(line.amount)
    return line.figure.unrounded if line.figure.value == line.amount else line.amount


def _signed(stated: Stated, sign: int) -> Decimal:
    """Give an adjustment its sign. A discount is printed with or without a minus, or is a credit note's charge."""
    if stated.role is Role.DISCOUNT and not stated.label.has(Tag.CHARGE):
        return -sign * abs(stated.value)
    if stated.role is Role.DISCOUNT and stated.value > 0 and stated.label.starts_with(Tag.DISCOUNT):
        return -sign * stated.value
    return stated.value if stated.value < 0 else sign * stated.value


def _taxes(lines: Sequence[Line], totals: Totals, adjusted_sum: Decimal) -> Iterator[tuple[Decimal | None, bool]]:
    """Yield what the tax may be, and whether the prices would include it."""
    of_rates = [row.amount.value for row in totals.taxes if row.amount]
    stated = [each.value for each in totals.with_role(Role.TAX)]
    sums = [add_up(each) for each in (of_rates, stated) if each]
    if not sums and any(line.tax for line in lines):
        sums = [add_up(line.tax.value for line in lines if line.tax)]
    for tax in dict.fromkeys(each.copy_sign(adjusted_sum) if each else each for each in [*sums, *stated[-3:]]):
        yield from [(tax, False), (tax, True)] if tax else [(tax, False)]
    if not sums:
        yield None, False
        # Some invoices print the rate and the total, and leave the tax itself to the reader.
        if len(rates := {row.rate.value for row in totals.taxes} - {0}) == 1:
            yield percent_of(adjusted_sum, rates.pop()), False
