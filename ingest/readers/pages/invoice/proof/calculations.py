"""Lists the ways in which a document's lines, adjustments and tax could make up its total."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple, TypeVar

from common.values.arithmetic import round_half_up
from ingest.readers.pages.invoice.figures import Figure
from ingest.readers.pages.invoice.roles import ADJUSTMENTS, Role
from ingest.readers.pages.invoice.table.lines import Line
from ingest.readers.pages.invoice.totals.stated import Stated, Totals
from ingest.readers.pages.invoice.vocabulary import Tag
from loops.invoices.figures import add_up, percent_of

T = TypeVar("T")

# The combinations of adjustments and of payments grow quickly, so not all are tried for more than these.
_MAX_COMBINED, _MAX_RUN = 8, 24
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
        wanted = (abs(self.total), abs(self.total + self.rounding))
        return next(
            (each for value in wanted for each in self.totals.possible_totals if abs(each.value) == value), None
        )

    @cached_property
    def amounts_due(self) -> set[Decimal]:
        """What may be left to pay after some of the payments, without a sign."""
        payments = [abs(each.value) for each in self.totals.with_role(Role.PAID, Role.WITHHELD)]
        return {abs(owed - paid) for owed in self.amounts_owed for paid in subset_sums(payments)}

    @property
    def amounts_owed(self) -> set[Decimal]:
        """The total before any payment, without a sign: as it is, rounded, and with the balance of earlier invoices."""
        balances = [Decimal(0), *(each.value for each in self.totals.with_role(Role.OLD_BALANCE)[:1])]
        return {abs(total) + balance for total in (self.total, self.total + self.rounding) for balance in balances}

    @property
    def reaches_total(self) -> bool:
        """Whether the document states this total, or else what is left of it after a payment."""
        due = [] if self.totals.with_role(Role.OLD_BALANCE) else self.totals.with_role(Role.DUE)
        return bool(self.total_figure) or any(each.value and abs(each.value) in self.amounts_due for each in due)


def subsets(values: Sequence[T]) -> Iterator[tuple[T, ...]]:
    """Yield selections of the values, the largest first: all of a few, and of more those that stand together."""
    for size in range(len(values), 0, -1):
        if len(values) <= _MAX_COMBINED:
            yield from combinations(values, size)
        elif len(values) <= _MAX_RUN or size == len(values):
            yield from (tuple(values[start : start + size]) for start in range(len(values) - size + 1))
    yield ()


def subset_sums(values: Sequence[Decimal]) -> set[Decimal]:
    return set(map(add_up, subsets(values)))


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
    return [Adjustment(each, _signed(each, sign)) for each in totals.with_role(*ADJUSTMENTS) if each.value]


def _line_sums(lines: Sequence[Line]) -> list[Decimal]:
    """Return the sum of the lines. Some programs add them up before they round them, which gives a second sum."""
    printed = add_up(line.amount for line in lines)
    exact = [line.pricing.exact.copy_sign(line.amount) if line.pricing else line.amount for line in lines]
    if any(round_half_up(value, 2) != line.amount for value, line in zip(exact, lines, strict=True)):
        return [printed]
    return list(dict.fromkeys([printed, round_half_up(add_up(exact), 2)]))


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
