"""Checks the sums of EN 16931: lines, adjustments, net total, the tax of each rate, and total.

A figure that is not stated is calculated from the others where possible, and otherwise its rule is skipped.
"""

from collections.abc import Iterator
from decimal import Decimal

from common.values.arithmetic import Number, absolute, add, divide, multiply, remainder, subtract
from common.values.codec import as_text
from loops.invoices import figures
from loops.invoices.figures import add_up, distance
from loops.invoices.lines import blame_line
from loops.invoices.problems import Invoice, Problem

# EN 16931 lets the base and the tax of a rate be off by one unit of the currency (BR-S-08, BR-CO-17).
_ONE_UNIT = Decimal(1)
# Paper invoices may round their total to a multiple of one of these.
_COINS = (Decimal("0.05"), Decimal("0.10"), Decimal(1))


def check_sums(invoice: Invoice) -> Iterator[Problem]:
    """Yield an error for each sum that disagrees, and a warning for each that is doubtful."""
    sums = _Sums(invoice)
    yield from sums.check_lines_total()
    yield from sums.check_net_total()
    yield from sums.check_tax_bases()
    yield from sums.check_tax_amounts()
    yield from sums.check_total()


class _Sums:
    """The checks of one invoice's sums, and the figures that they share."""

    def __init__(self, invoice: Invoice) -> None:
        self.invoice = invoice
        self.tolerance = figures.rounding_tolerance(invoice)
        self.lines = figures.sum_of_lines(invoice)
        self.total: Number | None = invoice.get("total")
        self.tax = _first_not_none(invoice.get("taxTotal"), figures.sum_of_taxes(invoice))
        subtotal = _first_not_none(invoice.get("lineItemsTotal"), self.lines)
        self.adjusted_lines = None if subtotal is None else add(subtotal, figures.sum_of_adjustments(invoice))
        # Receipts and many paper invoices print prices with tax. An electronic invoice never does.
        self.lines_include_tax = (
            not figures.is_electronic(invoice)
            and self.adjusted_lines is not None
            and self.total is not None
            and distance(self.adjusted_lines, self.total) <= self.tolerance
        )

    def check_lines_total(self) -> Iterator[Problem]:
        """Check that the lines add up to `lineItemsTotal` (BR-CO-10)."""
        if self.lines is not None:
            for problem in self._compare("lineItemsTotal", self.lines, "The lines add up to"):
                yield blame_line(problem, self.invoice, subtract(self.lines, self.invoice["lineItemsTotal"]))

    def check_net_total(self) -> Iterator[Problem]:
        """Check that the lines and adjustments add up to `netTotal` (BR-CO-13)."""
        net = self.invoice.get("netTotal")
        if net is None or self.adjusted_lines is None or self.lines_include_tax:
            return
        # EN 16931 starts from lineItemsTotal, and Factur-X from the lines themselves. Either may fit.
        starts = [self.adjusted_lines]
        if self.lines is not None:
            starts.append(add(self.lines, figures.sum_of_adjustments(self.invoice)))
        expected = min(starts, key=lambda start: distance(start, net))
        for problem in self._compare("netTotal", expected, f"{self._lines_label()} add up to"):
            yield self._blame_unconfirmed_lines(problem, subtract(expected, net))

    def check_tax_bases(self) -> Iterator[Problem]:
        """Check each rate's base against its lines (BR-S-08, and the same rule for the other tax categories)."""
        bases, taxes = figures.bases_by_rate(self.invoice), self.invoice.get("taxes") or []
        if bases is None or not taxes or self.lines_include_tax or any(tax.get("base") is None for tax in taxes):
            return
        stated: dict[Number, list[int]] = {}
        for index, tax in enumerate(taxes):
            stated.setdefault(tax.get("rate") or 0, []).append(index)
        # Outside EN 16931 several taxes may share one base, such as a state's and a city's.
        if not figures.is_electronic(self.invoice) and (stated.keys() != bases.keys() or len(stated) < len(taxes)):
            return
        for rate in bases | stated:
            indexes = stated.get(rate, [])
            base, expected = add_up(taxes[index]["base"] for index in indexes), bases.get(rate, Decimal(0))
            message = (
                f"{self._lines_label()} at {as_text(rate)}% add up to {expected:f}, but that rate's base is {base:f}"
            )
            field = f"taxes.{indexes[0]}.base" if indexes else "taxes"
            yield from _report_difference(distance(base, expected), max(_ONE_UNIT, self.tolerance), field, message)

    def check_tax_amounts(self) -> Iterator[Problem]:
        """Check each rate's tax against its base (BR-CO-17), and their sum against `taxTotal` (BR-CO-14)."""
        for index, tax in enumerate(self.invoice.get("taxes") or ()):
            rate, base, amount = tax.get("rate"), tax.get("base"), tax.get("amount")
            if rate is None or base is None or amount is None:
                continue
            expected = figures.percent_of(base, rate)
            difference = distance(absolute(expected), absolute(amount))
            if self.lines_include_tax and rate > 0:
                # A receipt may print the base with tax, too.
                difference = min(difference, distance(divide(multiply(base, rate), add(100, rate)), amount))
            message = f"{as_text(rate)}% of {as_text(base)} is {expected:f}, but the tax is {as_text(amount)}"
            yield from _report_difference(difference, max(_ONE_UNIT, self.tolerance), f"taxes.{index}.amount", message)
        if (taxes := figures.sum_of_taxes(self.invoice)) is not None:
            yield from self._compare("taxTotal", taxes, "The taxes add up to")

    def check_total(self) -> Iterator[Problem]:
        """Check that the net total and the tax add up to `total` (BR-CO-15)."""
        stated_net = self.invoice.get("netTotal")
        net = _first_not_none(stated_net, self.adjusted_lines)
        if self.total is None or net is None or (stated_net is None and self.lines_include_tax):
            return
        if self.tax is None:
            yield from self._check_total_without_tax(net, self.total)
            return
        expected = add(net, self.tax)
        label = f"{self._lines_label()}, with tax, add up to" if stated_net is None else "netTotal and tax add up to"
        for problem in self._compare("total", expected, label):
            if self._is_rounded(expected, self.total):
                yield problem._replace(severity="warning", message=f"{problem.message}, which looks rounded")
            elif stated_net is None:
                yield self._blame_unconfirmed_lines(problem, subtract(expected, self.total))
            else:
                yield problem

    def _check_total_without_tax(self, net: Number, total: Number) -> Iterator[Problem]:
        """Warn unless tax can explain the total. This is not an error, since the invoice does not state its tax."""
        bases = figures.bases_by_rate(self.invoice) or {}
        tax_by_rates = add_up(figures.percent_of(base, rate) for rate, base in bases.items())
        if min(distance(net, total), distance(add(net, tax_by_rates), total)) <= self.tolerance:
            return
        is_net_confirmed = self.invoice.get("netTotal") is not None or self.invoice.get("lineItemsTotal") is not None
        # No country's tax is over half of the price.
        if not (is_net_confirmed and net and 1 <= divide(total, net) <= Decimal("1.5")):
            message = (
                f"Before tax the invoice comes to {as_text(net)}, which does not explain the total of {as_text(total)}"
            )
            yield self._blame_unconfirmed_lines(Problem("warning", "total", message), subtract(net, total))

    def _is_rounded(self, exact: Number, total: Number) -> bool:
        """Return whether the total includes the stated rounding, as in UBL before EN 16931, or is rounded for cash."""
        if self.invoice.get("rounding"):
            return distance(add(exact, self.invoice["rounding"]), total) <= self.tolerance
        if figures.is_electronic(self.invoice):
            return False
        return any(not remainder(total, coin) and distance(exact, total) <= coin / 2 for coin in _COINS)

    def _compare(self, field: str, expected: Number, label: str) -> Iterator[Problem]:
        if (stated := self.invoice.get(field)) is not None:
            message = f"{label} {as_text(expected)}, but {field} is {as_text(stated)}"
            yield from _report_difference(distance(expected, stated), self.tolerance, field, message)

    def _blame_unconfirmed_lines(self, problem: Problem, excess: Number) -> Problem:
        """Look for a suspect line, unless the lines were already checked against their own total."""
        if self.lines is None or self.invoice.get("lineItemsTotal") is not None:
            return problem
        return blame_line(problem, self.invoice, excess)

    def _lines_label(self) -> str:
        return "The lines and adjustments" if self.invoice.get("adjustments") else "The lines"


def _report_difference(difference: Number, tolerance: Number, field: str, message: str) -> Iterator[Problem]:
    """Yield an error if the difference exceeds the tolerance, or else a warning if it is a whole unit or more."""
    if difference > tolerance:
        yield Problem("error", field, message)
    elif difference >= _ONE_UNIT:
        # The tolerance grows with the lines, and could hide a real mistake on a long invoice.
        yield Problem("warning", field, message)


def _first_not_none(*numbers: Number | None) -> Number | None:
    return next((number for number in numbers if number is not None), None)
