"""Calculates the figures that an invoice implies, with exact arithmetic. The invoice must have a valid shape."""

from collections.abc import Iterable
from decimal import Decimal
from functools import reduce

from common.values.arithmetic import Number, absolute, add, divide, multiply, round_half_up, subtract
from loops.invoices.problems import Invoice, Line

CENT = Decimal("0.01")


def add_up(numbers: Iterable[Number | None]) -> Decimal:
    """Sum the numbers, ignoring None."""
    return reduce(add, (number for number in numbers if number is not None), Decimal(0))


def distance(left: Number, right: Number) -> Number:
    return absolute(subtract(left, right))


def percent_of(base: Number, rate: Number) -> Decimal:
    """Return `rate` percent of `base`, rounded to cents."""
    return round_half_up(multiply(multiply(base, rate), CENT), 2)


def priced_amount(line: Line) -> Decimal | None:
    """Calculate a line's amount from its quantity, price and adjustment. Return None without the first two."""
    quantity, price = line.get("quantity"), line.get("unitPrice")
    if quantity is None or price is None:
        return None
    goods = multiply(quantity, price)
    if base_quantity := line.get("baseQuantity"):
        goods = divide(goods, base_quantity)
    return round_half_up(add(goods, line.get("adjustment") or 0), 2)


def line_amount(line: Line) -> Number | None:
    """Return a line's stated amount, or else its calculated one. A line with only text has neither."""
    return priced_amount(line) if line.get("amount") is None else line["amount"]


def sum_of_lines(invoice: Invoice) -> Decimal | None:
    """Sum the lines' amounts. Return None if no line has one."""
    amounts = [amount for line in invoice.get("lineItems") or () if (amount := line_amount(line)) is not None]
    return add_up(amounts) if amounts else None


def sum_of_adjustments(invoice: Invoice) -> Decimal:
    return add_up(adjustment.get("amount") for adjustment in invoice.get("adjustments") or ())


def sum_of_taxes(invoice: Invoice) -> Decimal | None:
    """Sum the tax of all rates. Return None unless each states its amount."""
    amounts = [tax.get("amount") for tax in invoice.get("taxes") or ()]
    return add_up(amounts) if amounts and None not in amounts else None


def bases_by_rate(invoice: Invoice) -> dict[Number, Decimal] | None:
    """Sum the lines and adjustments by tax rate. Return None unless each states its rate."""
    if sum_of_lines(invoice) is None:
        return None
    parts = [(line.get("taxRate"), line_amount(line)) for line in invoice["lineItems"]]
    parts += [(each.get("taxRate"), each.get("amount")) for each in invoice.get("adjustments") or ()]
    bases: dict[Number, Decimal] = {}
    for rate, amount in parts:
        if amount and rate is None:
            return None
        if amount:
            bases[rate] = add(bases.get(rate, 0), amount)
    return bases


def rounding_tolerance(invoice: Invoice) -> Decimal:
    """Return how far a sum may be off: a cent per line and adjustment, as Factur-X allows (BR-FXEXT-CO-10 to 15)."""
    return CENT * max(1, len(invoice.get("lineItems") or ()) + len(invoice.get("adjustments") or ()))


def is_electronic(invoice: Invoice) -> bool:
    """Return whether EN 16931 applies to the invoice. Only UBL and CII state a type code."""
    return bool(invoice.get("typeCode"))
