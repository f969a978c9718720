"""Turns the items of a sale into the cells of a table, by column."""

from decimal import Decimal
from typing import NamedTuple

from tests.support.invoice_pages.sale import Item, Sale
from tests.support.invoice_pages.sheet import Cell, figure
from tests.support.invoice_pages.style import Style


class Row(NamedTuple):
    # Such as `lineItems.3`.
    path: str
    cells: dict[str, Cell]
    amount: Decimal
    # Printed below the description.
    note: Cell | None = None


def heading_of(column: str, style: Style) -> str:
    if column == "amount" and "gross" in style.traits.columns:
        return style.label("net")
    is_gross = style.traits.gross_prices and column in ("price", "amount")
    return style.label(f"gross_{column}" if is_gross else column)


def build_rows(sale: Sale, style: Style) -> list[Row]:
    rows: list[Row] = []
    step, shows_unit = style.random.choice([1, 1, 1, 10]), style.one_in(4)
    for position, item in enumerate(sale.items, 1):
        path = f"lineItems.{len(rows)}"
        has_own_line = style.traits.line_discount == "line" and bool(item.discount)
        amount = item.undiscounted if has_own_line else item.amount
        cells = _item_cells(item, path, style, shows_unit) | {
            "position": Cell(str(position * step), {f"{path}.id": str(position * step)}),
            "amount": figure(style.line_money(amount), amount, f"{path}.amount"),
        }
        rows.append(Row(path, cells, amount, _discount_note(item, path, style)))
        if has_own_line:
            rows.append(_discount_row(item, f"lineItems.{len(rows)}", style))
    return rows


def _item_cells(item: Item, path: str, style: Style, shows_unit: bool) -> dict[str, Cell]:
    columns = style.traits.columns
    quantity = figure(style.quantity(item.quantity), item.quantity, f"{path}.quantity")
    if shows_unit and "unit" not in columns:
        quantity = Cell(f"{quantity.text} {item.unit}", quantity.states | {f"{path}.unit": item.unit}, is_figure=True)
    price = figure(style.line_money(item.price), item.price, f"{path}.unitPrice")
    per = figure(str(item.base_quantity), Decimal(item.base_quantity), f"{path}.baseQuantity")
    if item.base_quantity > 1 and "per" not in columns:
        price = Cell(f"{price.text} / {per.text}", price.states | per.states, is_figure=True)
    return {
        "sku": Cell(item.sku, {f"{path}.sku": item.sku}),
        "description": Cell(item.description, {f"{path}.description": item.description}),
        "quantity": quantity,
        "unit": Cell(item.unit, {f"{path}.unit": item.unit}),
        "price": price,
        "per": per,
        "discount": figure(style.percent(item.discount_percent, style.label("discount")) if item.discount else ""),
        "rate": _rate(item, path, style),
        "tax": figure(style.line_money(item.tax)),
        "gross": figure(style.line_money(item.amount + item.tax)),
    }


def _rate(item: Item, path: str, style: Style) -> Cell:
    return figure(style.percent(item.rate, style.label("rate")), item.rate, f"{path}.taxRate")


def _discount_label(item: Item, style: Style) -> str:
    return f"{style.label('rebate')} {style.percent(item.discount_percent)}"


def _discount_note(item: Item, path: str, style: Style) -> Cell | None:
    if style.traits.line_discount != "note" or not item.discount:
        return None
    text = f"{_discount_label(item, style)}: {style.line_money(item.discount)}"
    return figure(text, item.discount, f"{path}.adjustment")


def _discount_row(item: Item, path: str, style: Style) -> Row:
    label = _discount_label(item, style)
    cells = {
        "description": Cell(label, {f"{path}.description": label}),
        "rate": _rate(item, path, style),
        "amount": figure(style.line_money(item.discount), item.discount, f"{path}.amount"),
    }
    return Row(path, cells, item.discount)
