"""Reads an item's rows as a line of the invoice."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal

from ingest.readers.pages.invoice.figures import Figure, Figures
from ingest.readers.pages.invoice.headings import Column, Heading, stands_alone
from ingest.readers.pages.invoice.pricing import Pricing, PricingFigures, find_pricing
from ingest.readers.pages.invoice.roles import SUMS, Role, role_in_totals
from ingest.readers.pages.invoice.table import Item, TableRow
from ingest.readers.pages.invoice.vocabulary import Tag, read_label
from ingest.readers.pages.layout import Cell
from loops.invoices.figures import CENT, add_up

MAX_TAX_RATE = 30
_BASE_QUANTITIES = (10, 100, 1000)
# Between the quantity and the price in `2 x 1,50` and `0.5 kg @ 3.00`.
_TIMES = re.compile(r"(?:[^\W\d]{1,6}\.? ?)??[xX*@à\N{MULTIPLICATION SIGN}]")
_TAX_CODE = re.compile(r"\W?([A-Z*])\W?")


@dataclass(frozen=True, eq=False)
class Line:
    """One line of the invoice, as it is printed."""

    item: Item
    # The figure that gives the amount. If the table has no amounts, this is the price.
    figure: Figure
    column: Column
    # After the discounts in rows of their own.
    amount: Decimal
    printed: PricingFigures
    # None if the quantity and price are not printed, or do not give the amount.
    pricing: Pricing | None
    tax_rate: Decimal | None
    tax_rate_figure: Figure | None
    # The letter by which a till receipt refers to a rate.
    tax_code: str | None
    tax: Figure | None
    # The figures in the other columns of amounts, such as the amount with tax.
    other_amounts: Sequence[Figure]

    def text(self, role: Role) -> list[Cell]:
        """Return the line's text under the headings of this role."""
        rows = [row for row in self.item.rows if row not in self.item.sub_rows]
        return [cell for row in rows for cell in row.texts if _role_of_text(row, cell) is role]


def amount_columns(heading: Heading) -> list[Column]:
    """Return the columns that may hold the lines' amounts, the likeliest first."""
    sums = sorted(
        reversed(heading.with_role(*SUMS)), key=lambda each: (each.role is Role.GROSS, each.role is not Role.NET)
    )
    # `Price` is the amount in a table that has a unit price too, or no amounts.
    prices = heading.with_role(Role.PRICE)
    return sums + (prices[:0:-1] or ([] if sums else prices))


def read_lines(
    items: Sequence[Item],
    choice: int,
    figures: Figures,
    rates: Collection[Decimal],
    taxes: Collection[Decimal],
    is_scanned: bool,
) -> list[Line]:
    """Read the items, with the amounts of the column that is number `choice` among `amount_columns`.

    `rates` and `taxes` are the rates and the amounts of tax that the totals print.
    """
    unsure = [each for item in items for each in _in_item(item, Role.TAX) if not each.is_percent]
    taxes_are_rates = _are_rates(unsure, rates) and (any(rates) or add_up(each.value for each in unsure) not in taxes)
    return [_read_line(item, choice, figures, taxes_are_rates, is_scanned) for item in items]


def _are_rates(figures: list[Figure], rates: Collection[Decimal]) -> bool:
    """Return whether the figures under a heading that says only `VAT` are rates, and not amounts or codes."""
    values = {figure.value for figure in figures} - {0}
    if any(figure.currency for figure in figures):
        return False
    return (
        values <= set(rates) if any(rates) else all(3 < value <= MAX_TAX_RATE and not value * 2 % 1 for value in values)
    )


def _read_line(item: Item, choice: int, figures: Figures, taxes_are_rates: bool, is_scanned: bool) -> Line:
    main = item.main
    columns = amount_columns(main.heading)
    column = next(each for each in [*columns[choice:], *columns, *main.figures] if each in main.figures)
    figure = main.figures[column]
    printed = _pricing_figures(item, figure, figures, is_scanned)
    amount, places = figure.value, 2 if figure.decimals else 0
    if column.role is Role.PRICE and not printed.prices and printed.quantities and choice:
        printed = printed._replace(prices=[figure])
        amount, places = round(printed.quantities[0].value * figure.value, 2), 2
    pricing = find_pricing(printed, amount, places)
    if sub_amounts := [each for row in item.sub_rows if (each := row.figures.get(column) or row.amount)]:
        with_sub_rows = printed._replace(discounts=[*printed.discounts, *sub_amounts])
        # If quantity and price do not give the amount, it already includes the discounts below it.
        if pricing or not find_pricing(with_sub_rows, amount, places):
            amount -= sum(abs(each.value) for each in sub_amounts) * (-1 if amount < 0 else 1)
        pricing = find_pricing(with_sub_rows, amount, places)
    taxes = _in_item(item, Role.TAX)
    rates = [*_in_item(item, Role.TAX_RATE), *(each for each in taxes if each.is_percent or taxes_are_rates)]
    rates += [
        each
        for each in _in_item(item, Role.PRICE, Role.TAX_AMOUNT, Role.UNKNOWN)
        if each.is_percent and not (pricing and pricing.has_adjustment)
    ]
    rate = next((each for each in rates if 0 <= each.value <= MAX_TAX_RATE), None)
    tax = next(
        (each for each in [*_in_item(item, Role.TAX_AMOUNT), *taxes] if each not in rates and each.looks_like_money),
        None,
    )
    others = [each for each in main.with_role(*SUMS) if each is not figure and not each.is_percent]
    return Line(
        item,
        figure,
        column,
        amount,
        printed,
        pricing,
        rate.value if rate else None,
        rate,
        _tax_code(main, figure),
        tax,
        others,
    )


def _in_item(item: Item, *roles: Role) -> list[Figure]:
    """Return the figures of the main row under these headings, or else those of the item's other rows."""
    others = (each for row in item.other_rows for each in row.with_role(*roles) if stands_alone(each))
    return item.main.with_role(*roles) or list(others)[:2]


def _pricing_figures(item: Item, amount: Figure, figures: Figures, is_scanned: bool) -> PricingFigures:
    def numbers(*roles: Role) -> list[Figure]:
        return [each for each in _in_item(item, *roles) if not each.is_percent and each is not amount]

    quantities, prices = numbers(Role.QUANTITY), numbers(Role.PRICE)[::-1]
    # The price after a discount may stand below the list price.
    prices += [
        each
        for row in item.other_rows[:6]
        for each in row.with_role(Role.PRICE)
        if each.looks_like_money and each not in prices
    ]
    # Where a heading says which is the price, a column with an unknown heading can only be the quantity, and so on.
    if prices and not quantities and not item.main.heading.with_role(Role.QUANTITY):
        without_heading = [each for each in figures.in_row(item.main.row) if each not in item.main.figures.values()]
        quantities = numbers(Role.UNKNOWN, Role.UNIT, Role.POSITION)[::-1] + [
            each for each in without_heading if stands_alone(each) and not each.is_percent
        ]
    elif quantities and not prices and not item.main.heading.with_role(Role.PRICE):
        prices = [
            each for each in numbers(Role.UNKNOWN, *SUMS) if each.looks_like_money and each.box.left < amount.box.left
        ]
    rows = [row for row in item.rows if row not in item.sub_rows]
    everything = [each for row in rows for each in figures.in_row(row.row)][:100]
    if not quantities and not prices:
        quantities, prices = _written_out(everything, amount)
    bases = {each.value for each in everything if each.value in _BASE_QUANTITIES and each not in quantities}
    units = {each.after for each in quantities} - {""}
    bases |= {
        each.value
        for each in everything
        if each.value > 0 and each.after.rstrip(")") in units and each not in quantities
    }
    bases |= {Decimal(found) for row in rows for found in re.findall(r"/ ?(10{1,3})\b", row.row.text)}
    bases |= {
        Decimal(found)
        for each in item.main.heading.with_role(Role.PRICE)
        for found in re.findall(r"\b10{2,3}\b", each.label.text)
    }
    # Wholesalers' prices are often for 100 without saying so. In a scan, that may be a decimal mark that OCR missed.
    if not is_scanned and any(each.decimals for each in prices):
        bases.add(Decimal(100))
    notes = [(role_in_totals(read_label(row.row.text)), figures.in_row(row.row)) for row in item.other_rows]
    unlabelled = [
        each
        for column, each in item.main.figures.items()
        if each.is_percent and column.role in (Role.UNKNOWN, Role.TAX_RATE) and not column.label.has(Tag.TAX)
    ]
    in_text = [each for each in everything if each.is_percent and read_label(each.cell.text).has(Tag.DISCOUNT)]
    discounts = (
        [
            each
            for row in rows
            for each in row.with_role(Role.DISCOUNT)
            if stands_alone(each) or each.looks_like_money or each.is_percent
        ]
        or [each for role, found in notes if role is Role.DISCOUNT for each in found]
        or in_text
        or unlabelled
    )
    charges = _in_item(item, Role.CHARGE) or [each for role, found in notes if role is Role.CHARGE for each in found]
    return PricingFigures(quantities, prices, sorted(bases), discounts, charges)


def _written_out(figures: list[Figure], amount: Figure) -> tuple[list[Figure], list[Figure]]:
    """Find the quantity and price in text such as `2 x 1,50`. The price is the one that looks like money."""
    for first, second in zip(figures, figures[1:], strict=False):
        between = (
            first.after.removesuffix(second.after).strip().removesuffix(second.text)
            if first.cell is second.cell
            else f"{first.after} {second.before}"
        )
        # In a description, such figures may be a size or a price in another currency.
        is_meant = len(second.cell.words) <= 7 or abs(abs(first.value * second.value) - abs(amount.value)) < CENT
        if is_meant and second is not amount and _TIMES.fullmatch(between.strip()):
            if second.looks_like_money and not re.match(r"(?i)(?:[cm]?[lm]|k?g)\b", second.after):
                return [first], [second]
            if first.looks_like_money and not second.decimals:
                return [second], [first]
    return [], []


def _tax_code(row: TableRow, amount: Figure) -> str | None:
    following = [amount.after, *(cell.text for cell in row.row.cells if cell.box.left > amount.box.right)]
    return next((found[1] for text in following if (found := _TAX_CODE.fullmatch(text))), None)


def _role_of_text(row: TableRow, cell: Cell) -> Role:
    role = row.heading.column_of(cell.box).role
    is_beside_quantity = any(cell.words[0] in each.cell.words for each in row.with_role(Role.QUANTITY))
    if is_beside_quantity or role is Role.QUANTITY:
        return Role.UNIT if len(cell.words) == 1 else Role.DESCRIPTION
    # Long text is a description wherever it starts, for example where that heading is centred or missing.
    is_long = len(re.findall(r"[^\W\d]{3,}", cell.text)) > 1
    has_no_heading = not row.heading.with_role(Role.DESCRIPTION) and role is Role.UNKNOWN
    return (
        Role.DESCRIPTION
        if is_long or has_no_heading or (role is Role.POSITION and len(cell.text) > 6 and cell.text.isalpha())
        else role
    )
