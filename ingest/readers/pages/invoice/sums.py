"""Chooses the figures that are the invoice's sums. Where the calculation fails, their labels decide."""

from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from ingest.readers.pages.invoice.figures import Figure
from ingest.readers.pages.invoice.proof.calculations import Calculation
from ingest.readers.pages.invoice.roles import SUM_ROLES, Role
from ingest.readers.pages.invoice.totals.stated import Stated
from ingest.readers.pages.invoice.vocabulary import Tag
from loops.invoices.figures import add_up

_TAX_TAGS = (Tag.TAX, Tag.TAX_ID, Tag.NET, Tag.GROSS)


class SumValue(NamedTuple):
    # With the sign of the lines. A credit note may print its sums with another.
    value: Decimal
    # None if the value follows from what is printed, without being printed itself.
    figure: Figure | None = None


class SumFields:
    """The sums of one calculation. `tags` are those of all the document's text."""

    def __init__(self, calculation: Calculation, tags: set[Tag]) -> None:
        self.calculation, self.totals = calculation, calculation.totals
        # Where no tax was found, the prices may still include some, unless the document says or suggests otherwise.
        has_zero_rate = bool(self.totals.taxes) and not self._may_include_tax()
        is_exempt = self.totals.is_exempt and not self._may_include_tax()
        self.charges_no_tax = calculation.tax is None and (has_zero_rate or is_exempt)
        knows_no_tax = tags.isdisjoint(_TAX_TAGS) and not self._may_include_tax()
        self.has_net_amounts = calculation.tax is not None or self.charges_no_tax or knows_no_tax
        self.is_sound = calculation.reaches_total and bool(calculation.lines)
        self.total_figure = calculation.total_figure or (None if self.is_sound else self._likeliest_total())
        self.subtotals = [
            each for each in self.totals.with_role(*SUM_ROLES, Role.DISCOUNT) if each.figure is not self.total_figure
        ]

    def by_field(self) -> dict[str, SumValue | None]:
        rounding = self.totals.with_role(Role.ROUNDING)[:1] if self.calculation.rounding else []
        return {
            "lineItemsTotal": self._lines_total(),
            "netTotal": self._net_total(),
            "taxTotal": self._tax_total(),
            "total": self._printed(self.total_figure) or (SumValue(self.calculation.total) if self.is_sound else None),
            "prepaid": self._prepaid(),
            "rounding": SumValue(self.calculation.rounding, rounding[0].figure) if rounding else None,
            "amountDue": self._amount_due(),
        }

    def _lines_total(self) -> SumValue | None:
        labelled = [] if self.is_sound else self.totals.with_role(Role.SUBTOTAL)
        return self._printed(_equal_to(self.calculation.line_sum, self.subtotals) or _last(labelled))

    def _net_total(self) -> SumValue | None:
        calculation, labelled = self.calculation, self.totals.with_role(Role.NET)
        figure = _equal_to(calculation.net, self.subtotals if self.has_net_amounts else labelled)
        if figure := figure or (None if self.is_sound else _last(labelled)):
            return self._printed(figure)
        bases = [row.base for row in self.totals.taxes if row.base]
        if bases and abs(add_up(each.value for each in bases)) == abs(calculation.net):
            return SumValue(calculation.net, bases[0] if len(bases) == 1 else None)
        # With adjustments, documents differ on which of them a net total includes.
        return (
            SumValue(calculation.net)
            if self.is_sound and self.has_net_amounts and not calculation.adjustments
            else None
        )

    def _tax_total(self) -> SumValue | None:
        calculation, amounts = self.calculation, [row.amount for row in self.totals.taxes if row.amount]
        if calculation.tax is not None:
            figure = _equal_to(calculation.tax, self.totals.with_role(Role.TAX))
            return SumValue(calculation.tax, figure or (amounts[0] if len(amounts) == 1 else None))
        is_total_net = _equal_to(calculation.total, self.totals.with_role(Role.NET))
        return SumValue(Decimal(0)) if self.is_sound and (is_total_net or self.charges_no_tax) else None

    def _amount_due(self) -> SumValue | None:
        if due := self.calculation.payments.amount_due:
            return SumValue(-due.value if self.calculation.total < 0 else due.value, due.stated.figure)
        figure = _last(self.totals.with_role(Role.DUE))
        return SumValue(figure.value, figure) if figure else None

    def _prepaid(self) -> SumValue | None:
        paid = self.calculation.payments.prepaid
        return (
            SumValue(paid.copy_sign(self.calculation.total), _last(self.totals.with_role(Role.PAID)))
            if paid > 0
            else None
        )

    def _likeliest_total(self) -> Figure | None:
        """Choose the total where the lines do not lead to one: the stated net and tax together, or else the largest."""
        tax = abs(self.calculation.tax or Decimal(0))
        sums = {abs(each.value) + tax for each in self.totals.with_role(Role.NET, Role.SUBTOTAL) if tax}
        likeliest = max(
            self.totals.possible_totals, key=lambda each: (abs(each.value) in sums, abs(each.value)), default=None
        )
        return likeliest or _equal_to(self.calculation.total, self.totals.with_role(Role.UNKNOWN))

    def _may_include_tax(self) -> bool:
        lines = self.calculation.lines
        labels = [*(each.label for each in self.totals.stated), *(line.column.label for line in lines)]
        has_rate = any(row.rate.value for row in self.totals.taxes) or any(
            line.tax_rate or line.tax_code for line in lines
        )
        return has_rate or any(label.has(Tag.GROSS, Tag.WITH, Tag.CONTAINED) for label in labels)

    def _printed(self, figure: Figure | None) -> SumValue | None:
        if figure is None:
            return None
        return SumValue(
            figure.value.copy_sign(self.calculation.total) if self.calculation.lines else figure.value, figure
        )


def _equal_to(value: Decimal, stated: Iterable[Stated]) -> Figure | None:
    """Return the figure that states a value. One that is labelled as net comes first."""
    equal = [each for each in stated if abs(each.value) == abs(value)]
    return min(equal, key=lambda each: each.role is not Role.NET).figure if equal else None


def _last(stated: list[Stated]) -> Figure | None:
    return stated[-1].figure if stated else None
