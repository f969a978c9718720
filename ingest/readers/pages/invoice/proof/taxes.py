"""Checks that the tax follows from rates that the document prints."""

from collections.abc import Iterator
from decimal import Decimal

from common.values.arithmetic import round_half_up
from common.values.codec import as_text
from ingest.readers.pages.invoice.proof.calculations import Calculation
from ingest.readers.pages.invoice.proof.doubts import Doubt
from ingest.readers.pages.invoice.proof.subsets import subset_sums
from ingest.readers.pages.invoice.roles import Role
from ingest.readers.pages.invoice.table.lines import Line
from ingest.readers.pages.invoice.table.pricing import tax_on
from ingest.readers.pages.invoice.totals.stated import TaxRow
from ingest.readers.pages.invoice.vocabulary import Tag
from loops.invoices.figures import CENT, add_up


def check_taxes(calculation: Calculation) -> Iterator[Doubt]:
    taxes = _Taxes(calculation)
    if calculation.tax is None:
        yield from taxes.check_absence()
    elif taxes.rows:
        yield from taxes.check_rows()
    elif calculation.tax:
        yield from taxes.check_total_alone()


class _Taxes:
    def __init__(self, calculation: Calculation) -> None:
        self.calculation, self.lines = calculation, calculation.lines
        self.tax = abs(calculation.tax or Decimal(0))
        self.rows = [row for row in calculation.totals.taxes if row.amount or row.base]
        self.line_rates = {line.tax_rate for line in self.lines if line.tax_rate and line.amount}
        self.stated_rates = {row.rate.value for row in calculation.totals.taxes} - {0}
        nets = [each.value for each in calculation.totals.with_role(Role.NET, Role.SUBTOTAL)]
        nets.append(add_up(row.base.value for row in self.rows if row.base))
        # Tax that is included in the prices takes part in no sum, unless the net amount is printed too. Then only
        # its rate can confirm it, and so it must be right to the cent.
        self.is_in_a_sum = not calculation.prices_include_tax or abs(calculation.net) in map(abs, nets)

    def check_absence(self) -> Iterator[Doubt]:
        """Doubt a reading without tax if a rate is printed, unless the total is said to include it."""
        labels = [each.label for each in self.calculation.totals.taxes] + [line.column.label for line in self.lines]
        is_included = any(label.has(Tag.WITH, Tag.CONTAINED, Tag.GROSS) for label in labels)
        if (rates := self.line_rates | self.stated_rates) and not is_included:
            yield Doubt("taxTotal", f"The document has a tax rate of {as_text(max(rates))}%, but no tax was found")

    def check_rows(self) -> Iterator[Doubt]:
        amounts = [row.amount.value for row in self.rows if row.amount]
        if amounts and abs(add_up(amounts)) != self.tax:
            yield Doubt("taxTotal", f"The taxes add up to {abs(add_up(amounts)):f}, but the tax is {self.tax:f}")
        elif self.tax and not amounts:
            yield from self.check_total_alone()
        # Two taxes on one line, such as a state's and a city's, may be printed there as one rate.
        combined = (
            {add_up(row.rate.value for row in self.rows)} if self.line_rates.isdisjoint(self.stated_rates) else set()
        )
        for rate in sorted(self.line_rates - self.stated_rates - combined):
            yield Doubt("taxes", f"A line has a tax rate of {as_text(rate)}%, which the totals do not have")
        for index, row in enumerate(self.rows):
            if problem := self._problem_of(row):
                yield Doubt(f"taxes.{index}.amount", problem)
        if self.calculation.prices_include_tax and (missed := self._line_without_rate()):
            yield Doubt("taxes", f"The taxes that were found do not cover line {self.lines.index(missed) + 1}")

    def _line_without_rate(self) -> Line | None:
        """Return a line that none of the rates is charged on. With tax in the prices, no sum shows a lost rate."""
        covered = {line for row in self.rows for line in self._lines_at(row.rate.value, row.code)}
        return next((line for line in self.lines if line.amount and line.tax_rate != 0 and line not in covered), None)

    def _problem_of(self, row: TaxRow) -> str | None:
        rate, amount = row.rate.value, abs(row.amount.value) if row.amount else None
        name, includes_tax = f"The tax at {as_text(rate)}%", self.calculation.prices_include_tax
        if row.base and row.gross and abs(row.base.value) + (amount or 0) != abs(row.gross.value):
            return f"{name} and its base of {row.base.text} do not add up to {row.gross.text}"
        if printed := row.base or row.gross:
            if amount is not None and not self._follows(amount, abs(printed.value), rate, not row.base):
                return f"{name} is {amount:f}, which does not follow from {printed.text}"
            if self._taxed_amount(row) not in self._bases(rate, row.code) and not self._bases_add_up():
                return f"{name} is charged on {printed.text}, which the lines do not add up to"
        elif amount and not self._implied_bases_add_up():
            bases = self._bases(rate, row.code)
            if not any(self._follows(amount, base, rate, includes_tax) for base in bases):
                return f"{name} is {amount:f}, which does not follow from {bases[0]:f}"
        return None

    def check_total_alone(self) -> Iterator[Doubt]:
        """Check a tax that is stated only as a total, against the rates of the lines or the document's one rate."""
        rates, includes_tax = self.line_rates or self.stated_rates, self.calculation.prices_include_tax
        if not rates:
            yield Doubt("taxTotal", f"No printed rate confirms the tax of {self.tax:f}")
            return
        choices = [
            [round_half_up(tax_on(base, rate, includes_tax), 2) for base in self._bases(rate, None)] for rate in rates
        ]
        # Several rates share the adjustments in proportion, or none of them does. `_bases` starts with these two.
        expected = (
            choices[0]
            if len(rates) == 1
            else [add_up(taxes) for taxes in zip(*(each[:2] for each in choices), strict=True)]
        )
        if not any(abs(each - self.tax) <= (self._tolerance if self.is_in_a_sum else 0) for each in expected):
            yield Doubt("taxTotal", f"The printed rates give a tax of {expected[0]:f}, but it is {self.tax:f}")

    @property
    def _tolerance(self) -> Decimal:
        """How far tax may be from its rate. Programs round it on each line, and some currencies have no cents."""
        has_cents = any(line.amount % 1 for line in self.lines) or self.tax % 1 or self.calculation.total < 1000
        return (CENT if has_cents else Decimal(1)) * (2 + Decimal(len(self.lines)) / 2)

    def _follows(self, amount: Decimal, whole: Decimal, rate: Decimal, of_gross: bool) -> bool:
        return abs(tax_on(whole, rate, of_gross) - amount) <= (self._tolerance if self.is_in_a_sum else CENT / 2)

    def _taxed_amount(self, row: TaxRow) -> Decimal:
        """Return what the lines at this rate must add up to, with or without tax as they are printed."""
        base, tax, gross = (abs(each.value) if each else None for each in (row.base, row.amount, row.gross))
        if self.calculation.prices_include_tax:
            return gross if gross is not None else add_up([base, tax])
        return base if base is not None else (gross or 0) - (tax or Decimal(0))

    def _bases_add_up(self) -> bool:
        signs = [-1 if (each := row.base or row.gross) and each.value < 0 else 1 for row in self.rows]
        taxed = add_up(sign * self._taxed_amount(row) for sign, row in zip(signs, self.rows, strict=True))
        return abs(taxed) == abs(self.calculation.adjusted_sum)

    def _implied_bases_add_up(self) -> bool:
        """Return whether several taxes together cover the net amount, where nothing says which line has which."""
        charged = [(abs(row.amount.value), row.rate.value) for row in self.rows if row.amount and row.rate.value]
        if len(charged) < 2 or not self.is_in_a_sum:
            return False
        implied = add_up(amount * 100 / rate for amount, rate in charged)
        return abs(implied - abs(self.calculation.net)) <= self._tolerance * 100 / min(rate for _, rate in charged)

    def _bases(self, rate: Decimal, code: str | None) -> list[Decimal]:
        """Return what a rate may be charged on: its lines, with their share of the adjustments or with some of them."""
        lines, calculation = self._lines_at(rate, code), self.calculation
        own = add_up(line.amount for line in lines) if len(lines) < len(self.lines) else calculation.line_sum
        share = own / calculation.line_sum if calculation.line_sum else Decimal(0)
        adjustments = [each.amount for each in calculation.adjustments]
        discount = add_up(each.amount for each in calculation.adjustments if each.stated.role is Role.DISCOUNT)
        charges = [each.amount for each in calculation.adjustments if each.stated.role is Role.CHARGE]
        bases = [own + share * add_up(adjustments), own]
        bases += [own + each for each in sorted(subset_sums(adjustments))]
        bases += [own + share * discount + each for each in sorted(subset_sums(charges))]
        # A letter may mark the lines that are taxed.
        marks = {line.tax_code for line in lines if line.tax_code} if not calculation.prices_include_tax else ()
        bases += [add_up(line.amount for line in lines if line.tax_code == mark) for mark in marks]
        # Freight may be the only thing that has this rate.
        bases += adjustments
        return [abs(round_half_up(base, 2)) for base in bases]

    def _lines_at(self, rate: Decimal, code: str | None) -> list[Line]:
        by_rate = [line for line in self.lines if line.tax_rate == rate]
        by_code = [line for line in self.lines if code and line.tax_code == code]
        taxed = [line for line in self.lines if line.tax_rate]
        return by_rate or by_code or taxed or list(self.lines)
