"""Checks that the figures within each line agree."""

import re
from collections.abc import Collection, Iterator
from decimal import Decimal

from common.values.codec import shorten
from ingest.readers.pages.invoice.proof.calculations import Calculation
from ingest.readers.pages.invoice.proof.doubts import Doubt, quote
from ingest.readers.pages.invoice.roles import SUM_ROLES, Role, role_in_totals
from ingest.readers.pages.invoice.table.lines import Line
from ingest.readers.pages.invoice.table.pricing import find_pricing, tax_on
from ingest.readers.pages.invoice.table.rows import TableRow
from ingest.readers.pages.invoice.vocabulary import Tag, read_label
from loops.invoices.figures import CENT


def check_lines(calculation: Calculation) -> Iterator[Doubt]:
    stated_rates = {row.rate.value for row in calculation.totals.taxes[:10]}
    includes_tax = calculation.prices_include_tax
    # The prices may be without tax and the amounts with it, or the other way round. Then that holds for all lines.
    may_differ_by_tax = not any(line.pricing and line.amount and line.tax_rate != 0 for line in calculation.lines)
    for index, line in enumerate(calculation.lines):
        rates = stated_rates if line.tax_rate is None else {line.tax_rate}
        pricing_rates = rates if may_differ_by_tax and line.item.main.heading.has_prices else ()
        if (
            problem := _text_problem(line)
            or _pricing_problem(line, pricing_rates, includes_tax)
            or _amounts_problem(line, rates, includes_tax)
        ):
            yield Doubt(f"lineItems.{index}.amount", f"In line {index + 1}, {problem}")
    if (last := calculation.lines[-1]).item.main.role is Role.TAX and not last.pricing and calculation.tax is None:
        yield Doubt(
            f"lineItems.{len(calculation.lines) - 1}.amount",
            f"The last line, {quote(last.item.main.label, last.figure)}, may be the tax",
        )


def _text_problem(line: Line) -> str | None:
    """Doubt a line that has no price and names nothing. The rows of a summary of taxes add up to the total too."""
    label = read_label(" ".join(cell.text for row in line.item.rows for cell in row.texts))
    is_about_tax = label.has(Tag.TAX, Tag.PERCENT) and label.has_only(
        Tag.TAX, Tag.RATE, Tag.PERCENT, Tag.NET, Tag.GROSS, Tag.BASE
    )
    if label.has(Tag.INVOICE, Tag.CREDIT_NOTE) and label.has_only(Tag.INVOICE, Tag.CREDIT_NOTE, Tag.NUMBER, Tag.DATED):
        return f"{shorten(label.text)!r} is another invoice, as on a statement of account"
    is_of_totals = label.is_understood and role_in_totals(label) in SUM_ROLES
    names_something = re.search(r"\w{3}", label.text) and not is_about_tax and not is_of_totals
    return None if names_something or line.pricing else f"nothing says what {line.figure.text} is for"


def _pricing_problem(line: Line, rates: Collection[Decimal], includes_tax: bool) -> str | None:
    # Two rows with a quantity and a price are two items, even if the sums hold without one of them.
    if line.item.main.is_fully_priced and (stray := next(filter(_has_own_price, line.item.other_rows), None)):
        return f"the row {shorten(stray.row.text)!r} has a price but no amount"
    if line.pricing or not line.printed.prices:
        return None
    amounts = (line.amount * ((100 + rate) / 100) ** (-1 if includes_tax else 1) for rate in rates)
    if any(find_pricing(line.printed, amount, 2) for amount in amounts):
        return None
    factors = " times ".join(each[0].text for each in (line.printed.quantities, line.printed.prices) if each)
    return f"{factors} does not give the amount of {line.amount:f}"


def _has_own_price(row: TableRow) -> bool:
    return row.is_fully_priced and all(
        each.stands_alone and each.value for each in row.with_role(Role.QUANTITY, Role.PRICE)
    )


def _amounts_problem(line: Line, rates: Collection[Decimal], includes_tax: bool) -> str | None:
    """Account for the line's other amounts: its tax, and its amount before a discount or with tax."""
    amount = abs(line.figure.value)
    if includes_tax and line.column.role is Role.NET:
        return f"the amount of {amount:f} is headed as net, but the total adds no tax to it"
    taxes = [tax_on(amount, rate, includes_tax) for rate in rates]
    if line.tax and taxes and not _is_among(line.tax.value, [*taxes, Decimal(0)]):
        return f"the tax of {line.tax.text} does not follow from the amount of {amount:f}"
    taxes = [abs(line.tax.value)] if line.tax else taxes
    # Where a line prints its net amount, that is the one to give. So a smaller amount beside one with tax is a doubt.
    explained = [amount, *taxes, *([] if includes_tax else [amount + tax for tax in taxes])]
    explained += [abs(price.value * each.value) for price in line.printed.prices for each in line.printed.quantities]
    explained += [amount + abs(each.value) for each in line.printed.discounts]
    explained += [abs(price.value) for price in line.printed.prices]
    for other in line.other_amounts:
        is_net_of_gross = includes_tax and any(tax and _is_among(other.value, [amount - tax]) for tax in taxes)
        if is_net_of_gross or not _is_among(other.value, explained):
            return f"{other.text} does not agree with the amount of {amount:f}"
    return None


def _is_among(value: Decimal, values: Collection[Decimal]) -> bool:
    return any(abs(abs(value) - each) <= CENT * Decimal("1.5") for each in values)
