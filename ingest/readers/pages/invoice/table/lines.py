"""Reads an item's rows as a line of the invoice."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal

from common.values.arithmetic import round_half_up
from ingest.readers.pages.invoice.figures import Figure, Figures
from ingest.readers.pages.invoice.roles import SUM_ROLES, Role
from ingest.readers.pages.invoice.table.factors import Factors, in_item
from ingest.readers.pages.invoice.table.headings import Column, Heading
from ingest.readers.pages.invoice.table.pricing import Pricing, PricingFigures, find_pricing
from ingest.readers.pages.invoice.table.rows import Item, TableRow
from ingest.readers.pages.layout import Cell
from loops.invoices.figures import add_up

MAX_TAX_RATE = 30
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
    rate: Figure | None
    tax: Figure | None

    @property
    def tax_rate(self) -> Decimal | None:
        return self.rate.value if self.rate else None

    @property
    def tax_code(self) -> str | None:
        """The letter after the amount, by which a till receipt refers to a rate."""
        later = [cell.text for cell in self.item.main.row.cells if cell.box.left > self.figure.box.right]
        return next((found[1] for text in [self.figure.after, *later] if (found := _TAX_CODE.fullmatch(text))), None)

    @property
    def other_amounts(self) -> list[Figure]:
        """The figures in the other columns of amounts, such as the amount with tax."""
        return [
            each for each in self.item.main.with_role(*SUM_ROLES) if each is not self.figure and not each.is_percent
        ]

    def text(self, role: Role) -> list[Cell]:
        """Return the line's text under the headings of this role. Only a description has several cells."""
        if role is not Role.DESCRIPTION:
            rows = [self.item.main, *self.item.other_rows]
            return [cell for row in rows for cell in row.texts if _role_of_text(row, cell) is role][:1]
        cells = [cell for row in self.item.own_rows for cell in row.texts if _role_of_text(row, cell) is role]
        # Text such as `2 x 1,50` was read as the quantity and the price.
        factors = {each.place.words[0] for each in [*self.printed.quantities, *self.printed.prices]}
        return [cell for cell in cells if factors.isdisjoint(cell.words) or re.search(r"[^\W\d]{4}", cell.text)]


class LineReader:
    """Reads the items as lines. `rates` and `taxes` are the rates and the amounts of tax that the totals print."""

    def __init__(
        self,
        items: Sequence[Item],
        figures: Figures,
        rates: Collection[Decimal],
        taxes: Collection[Decimal],
        is_scanned: bool,
    ) -> None:
        self.items, self.figures, self.rates, self.is_scanned = items, figures, rates, is_scanned
        unsure = [each for item in items for each in in_item(item, Role.TAX) if not each.is_percent]
        self.taxes_are_rates = _are_rates(unsure, rates, taxes)

    def readings(self) -> list[list[Line]]:
        """Return the lines once for each column that may hold their amounts, the likeliest first."""
        count = max((len(_amount_columns(item.main.heading)) for item in self.items), default=1)
        readings = [[self._line(item, choice) for item in self.items] for choice in range(min(count, 3))]
        # A table with prices and no amounts may leave the multiplication to the reader.
        if any(line.column.role is Role.PRICE and line.printed.quantities for line in readings[0]):
            readings.append([self._line(item, 0, multiply=True) for item in self.items])
        return readings

    def _line(self, item: Item, choice: int, multiply: bool = False) -> Line:
        columns = _amount_columns(item.main.heading)
        column = next(each for each in [*columns[choice:], *columns, *item.main.figures] if each in item.main.figures)
        figure = item.main.figures[column]
        printed = Factors(item, figure, self.figures).find(self.is_scanned)
        amount, places = figure.value, 2 if figure.decimals else 0
        if multiply and printed.quantities and not printed.prices:
            printed = printed._replace(prices=[figure])
            amount, places = round_half_up(printed.quantities[0].value * figure.value, 2), 2
        pricing = find_pricing(printed, amount, places)
        if discounts := [each for row in item.sub_rows if (each := row.figures.get(column) or row.amount)]:
            discounted = printed._replace(discounts=[*printed.discounts, *discounts])
            # The amount may include the discounts below it already. Then quantity and price give it only with them.
            if pricing or not find_pricing(discounted, amount, places):
                amount -= add_up(abs(each.value) for each in discounts).copy_sign(amount)
            pricing = find_pricing(discounted, amount, places)
        rate = self._rate(item, pricing)
        taxes = [*in_item(item, Role.TAX_AMOUNT), *([] if self.taxes_are_rates else in_item(item, Role.TAX))]
        tax = next((each for each in taxes if each.looks_like_money), None)
        return Line(item, figure, column, amount, printed, pricing, rate, tax)

    def _rate(self, item: Item, pricing: Pricing | None) -> Figure | None:
        rates = in_item(item, Role.TAX_RATE) + [
            each for each in in_item(item, Role.TAX) if each.is_percent or self.taxes_are_rates
        ]
        # A percentage under another heading, or under none, is the rate if it is no discount.
        if not (pricing and pricing.has_adjustment):
            rates += [each for each in in_item(item, Role.PRICE, Role.TAX_AMOUNT, Role.UNKNOWN) if each.is_percent]
            alone = (each for each in self.figures.in_row(item.main.row) if each.is_percent and each.stands_alone)
            rates += [
                each for each in alone if each.value in self.rates and each not in item.main.with_role(Role.DISCOUNT)
            ]
        return next((each for each in rates if 0 <= each.value <= MAX_TAX_RATE), None)


def _amount_columns(heading: Heading) -> list[Column]:
    """Return the columns that may hold the amounts: net before gross, and of several alike the rightmost."""
    preference = [Role.NET, Role.TOTAL, Role.SUBTOTAL, Role.GROSS]
    sums = sorted(heading.with_role(*SUM_ROLES), key=lambda each: (preference.index(each.role), -each.box.left))
    # `Price` is the amount in a table that has a unit price too, or no amounts.
    prices = heading.with_role(Role.PRICE)
    later_prices = list(reversed(prices[1:]))
    return sums + later_prices or prices


def _are_rates(figures: list[Figure], rates: Collection[Decimal], taxes: Collection[Decimal]) -> bool:
    """Return whether the figures under a heading that says only `VAT` are rates, and not amounts or codes."""
    values = {figure.value for figure in figures} - {0}
    if any(figure.currency for figure in figures):
        return False
    if any(rates):
        return values <= set(rates)
    look_like_rates = all(3 < value <= MAX_TAX_RATE and not value * 2 % 1 for value in values)
    return look_like_rates and (not values or add_up(figure.value for figure in figures) not in taxes)


def _role_of_text(row: TableRow, cell: Cell) -> Role:
    column = row.heading.column_of(cell.box)
    role = column.role
    if role is Role.QUANTITY or any(cell.words[0] in each.cell.words for each in row.with_role(Role.QUANTITY)):
        return (
            Role.UNIT if len(cell.words) == 1 and len(cell.text) < 10 and cell.text[0].isalpha() else Role.DESCRIPTION
        )
    # In `Article | Description`, the first has the article's number.
    if (
        column in row.heading.with_role(Role.DESCRIPTION)[:-1]
        and len(cell.words) == 1
        and re.search("[0-9]", cell.text)
    ):
        return Role.SKU if len(cell.text) > 3 else Role.POSITION
    # Words are a description wherever they start, for example where that heading is centred or missing.
    words = re.findall(r"[^\W\d]{3,}", cell.text)
    is_no_code = role in (Role.POSITION, Role.SKU) and any(len(word) > 4 and not word.isupper() for word in words)
    has_no_heading = role is Role.UNKNOWN and not row.heading.with_role(Role.DESCRIPTION)
    is_long = len(words) > 1 and len(cell.words) > 1
    return Role.DESCRIPTION if is_long or is_no_code or has_no_heading else role
