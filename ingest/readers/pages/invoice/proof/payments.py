"""Works out what is left to pay of a total, after the payments and with the balance of earlier invoices."""

from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from ingest.readers.pages.invoice.proof.subsets import subset_sums
from ingest.readers.pages.invoice.roles import Role
from ingest.readers.pages.invoice.totals.stated import Stated, Totals
from loops.invoices.figures import add_up

_MAX_PAYMENTS = 20


class AmountDue(NamedTuple):
    stated: Stated
    # Negative if too much was paid.
    value: Decimal


class Payments:
    """The payments of one total. Here the total counts as positive, and payments do however they are printed."""

    def __init__(self, totals: Totals, total: Decimal, rounding: Decimal) -> None:
        self.totals, self.rounded_total = totals, abs(total + rounding)
        self.payments = [abs(each.value) for each in totals.with_role(Role.PAID, Role.WITHHELD)]
        self.old_balances = [each.value for each in totals.with_role(Role.OLD_BALANCE)[:1]]
        self.before_payments = {
            each + old for each in (abs(total), self.rounded_total) for old in [Decimal(0), *self.old_balances]
        }

    @cached_property
    def remainders(self) -> set[Decimal]:
        """What may be left after none, some or all of the payments."""
        return {owed - paid for owed in self.before_payments for paid in subset_sums(self.payments)}

    @cached_property
    def amount_due(self) -> AmountDue | None:
        """The least that is stated as due and follows from the payments."""
        stated = self.totals.with_role(Role.DUE)
        fitting = [
            AmountDue(each, value)
            for each in stated
            for value in (abs(each.value), -abs(each.value))
            if value in self.remainders
        ]
        return min(fitting, key=lambda each: abs(each.value), default=None)

    @property
    def is_part_paid(self) -> bool:
        """Whether a stated amount due confirms the total by way of a payment."""
        return bool(
            self.amount_due and not self.old_balances and self.amount_due.value not in {0, *self.before_payments}
        )

    @property
    def prepaid(self) -> Decimal:
        # Beside an old balance, a payment is mostly for an earlier invoice.
        if self.old_balances:
            return Decimal(0)
        # A payment may be printed twice.
        paid, withheld = (
            add_up({abs(each.value) for each in self.totals.with_role(role)}) for role in (Role.PAID, Role.WITHHELD)
        )
        if self.amount_due and paid:
            return self.rounded_total - withheld - self.amount_due.value
        return min(paid, self.rounded_total)  # Cash may be more than is owed.

    def confirmed(self) -> set[Decimal]:
        """Return the payments that settle the total or the old balance, or leave what is stated as due or as change."""
        rests = {abs(each.value) for each in self.totals.with_role(Role.DUE, Role.CHANGE, Role.TOTAL)} | {Decimal(0)}
        settling = {
            owed + sign * rest
            for owed in [*self.before_payments, *self.old_balances]
            for rest in rests
            for sign in (1, -1)
        }
        return {
            payment
            for index, payment in enumerate(self.payments[:_MAX_PAYMENTS])
            if any(
                payment + others in settling
                for others in subset_sums(self.payments[:index] + self.payments[index + 1 :])
            )
        }
