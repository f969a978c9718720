"""Lists what a figure of each role may be in a calculation. Signs are left out, since documents differ on them."""

from collections import defaultdict
from decimal import Decimal
from functools import cached_property
from itertools import accumulate, combinations

from ingest.readers.pages.invoice.proof.calculations import Calculation
from ingest.readers.pages.invoice.proof.subsets import subset_sums
from ingest.readers.pages.invoice.roles import SUM_ROLES, Role
from loops.invoices.figures import CENT, add_up

_MAX_SECTIONS = 300
# A total of 0 would claim that there is nothing to pay. Any other figure of 0 changes nothing.
_NEVER_ZERO = (Role.TOTAL, Role.GROSS, Role.DUE)


def allowed_values(calculation: Calculation) -> dict[Role, set[Decimal]]:
    values, payments = _Values(calculation), calculation.payments
    sums = values.subtotals | values.nets | values.gross
    allowed = {
        Role.CARRIED: values.subtotals,
        Role.NET: values.nets,
        Role.GROSS: values.gross,
        Role.SUBTOTAL: sums,
        # A bare `Total` may also end a summary of taxes, or follow a payment.
        Role.TOTAL: sums | values.taxes | payments.remainders,
        Role.TAX: values.taxes,
        # Besides the calculation's own adjustments, the totals may repeat what the lines have.
        Role.DISCOUNT: values.line_discounts,
        Role.CHARGE: {line.amount for line in calculation.lines[-3:] if line.item.main.role is Role.CHARGE},
        Role.ROUNDING: {calculation.rounding} if abs(calculation.rounding) < 1 else set(),
        **dict.fromkeys([Role.DUE, Role.CHANGE], payments.remainders),
        **dict.fromkeys([Role.PAID, Role.WITHHELD], payments.confirmed()),
    }
    allowed[Role.UNKNOWN] = values.adjustments.union(*allowed.values())
    # It is no part of this invoice. If it is misread, the amount due does not fit.
    allowed[Role.OLD_BALANCE] = set(payments.old_balances)
    return {
        role: set(map(abs, each)) | ({Decimal(0)} if role not in _NEVER_ZERO else set())
        for role, each in allowed.items()
    }


class _Values:
    def __init__(self, calculation: Calculation) -> None:
        self.calculation, self.lines, self.totals = calculation, calculation.lines, calculation.totals
        self.adjustments = subset_sums([each.amount for each in calculation.adjustments])

    @cached_property
    def subtotals(self) -> set[Decimal]:
        """The sums on the way from the lines to the total. They include tax if the lines do."""
        line_sum = self.calculation.line_sum
        by_rate: dict[Decimal | None, Decimal] = defaultdict(Decimal)
        for line in self.lines:
            by_rate[line.tax_rate] += line.amount
        other_column = add_up(each.value for line in self.lines for each in line.other_amounts[-1:])
        adjusted = {line_sum + each for each in self.adjustments}
        before_line_discounts = {abs(line_sum) + each for each in self.line_discounts}
        return adjusted | before_line_discounts | self._section_sums() | {*by_rate.values(), other_column}

    @cached_property
    def nets(self) -> set[Decimal]:
        """The net total, the base of a rate, or a subtotal of lines without tax."""
        bases = {row.base.value for row in self.totals.taxes if row.base}
        return {self.calculation.net} | bases | (set() if self.calculation.prices_include_tax else self.subtotals)

    @cached_property
    def gross(self) -> set[Decimal]:
        """The total, also rounded or before freight that follows the tax, or one rate's part of it."""
        calculation = self.calculation
        totals = {calculation.total + calculation.rounding, *(calculation.total - each for each in self.adjustments)}
        of_rates = {row.gross.value for row in self.totals.taxes if row.gross}
        # `Total brut` and `Importe bruto` mean before discounts, and are without tax.
        may_be_subtotal = calculation.prices_include_tax or calculation.adjustments or self.line_discounts
        return totals | of_rates | (self.subtotals if may_be_subtotal else {calculation.line_sum})

    @cached_property
    def taxes(self) -> set[Decimal]:
        """The tax in all, of one rate, or as the sum of the lines' own."""
        of_rates = {row.amount.value for row in self.totals.taxes if row.amount}
        return of_rates | {
            self.calculation.tax or Decimal(0),
            add_up(line.tax.value for line in self.lines if line.tax),
        }

    @cached_property
    def line_discounts(self) -> set[Decimal]:
        """The sum of the lines' own discounts, give or take the cents by which programs round it differently."""
        discounted = (line for line in self.lines if line.pricing and line.pricing.has_adjustment)
        discount = round(add_up(line.pricing.goods - abs(line.amount) for line in discounted if line.pricing), 2)
        return {discount + cents * CENT for cents in range(-2, 3)} if discount else set()

    def _section_sums(self) -> set[Decimal]:
        """Return the sums of the lines between any two subtotals or page breaks."""
        sum_rows = {each.row.index for each in self.totals.with_role(*SUM_ROLES, Role.CARRIED, Role.UNKNOWN)}
        running = [Decimal(0), *accumulate(line.amount for line in self.lines)]
        breaks = [0]
        for index in range(1, len(self.lines)):
            upper, lower = self.lines[index - 1].item.main.row, self.lines[index].item.main.row
            if upper.page != lower.page or not sum_rows.isdisjoint(range(upper.index, lower.index)):
                breaks.append(index)
        ends = combinations([*breaks[:_MAX_SECTIONS], len(self.lines)], 2)
        return {running[end] - running[start] for start, end in ends}
