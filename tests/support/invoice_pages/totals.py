"""Prints the totals, and the table that sums up the tax."""

from decimal import Decimal
from typing import NamedTuple

from tests.support.invoice_pages.sale import Sale
from tests.support.invoice_pages.sheet import Cell, Sheet, figure
from tests.support.invoice_pages.style import Style


class Total(NamedTuple):
    # The path of what the row states, such as `netTotal` or `taxes.0.amount`.
    path: str
    label: Cell
    amount: Cell

    @property
    def is_bold(self) -> bool:
        return self.path in ("total", "amountDue")


def print_totals(sheet: Sheet, sale: Sale, style: Style) -> None:
    traits, totals = style.traits, list_totals(sale, style)
    has_table = traits.tax_summary == "table" and traits.tax_rates > 0
    is_table_first = not style.one_in(3)
    sheet.make_room(1.2 * len(totals) + has_table * (1.2 * len(sale.taxes) + 4) + 1)
    if has_table and is_table_first:
        print_tax_table(sheet, sale, style)
    if traits.totals == "across":
        _print_across(sheet, totals)
    else:
        _print_down(sheet, totals, style)
    sheet.down(0.8)
    if has_table and not is_table_first:
        print_tax_table(sheet, sale, style)


def list_totals(sale: Sale, style: Style) -> list[Total]:
    """List the rows of the totals, in their order."""
    traits = style.traits
    write = style.number if traits.kind == "receipt" or style.one_in(3) else style.money

    def row(label: str | Cell, value: Decimal, *paths: str) -> Total:
        cell = Cell(style.label(label)) if isinstance(label, str) else label
        return Total(paths[0], cell, figure(write(value), value, *paths))

    rows = [row("subtotal", sale.subtotal, "lineItemsTotal")] if sale.adjustments else []
    for index, adjustment in enumerate(sale.adjustments):
        rows.append(row(_adjustment_label(sale, index, style), adjustment.amount, f"adjustments.{index}.amount"))

    taxes = []
    if traits.tax_rates and traits.tax_summary == "rows":
        also = ["taxTotal"] if len(sale.taxes) == 1 else []
        for index, tax in enumerate(sale.taxes):
            taxes.append(row(_tax_label(sale, index, style), tax.amount, f"taxes.{index}.amount", *also))
    elif traits.tax_rates and not traits.gross_prices:
        taxes.append(row("tax_total", sale.tax, "taxTotal"))

    # Without tax, the total is not labelled as including it.
    label = style.label("total" if traits.tax_rates and traits.kind != "receipt" else "sum")
    total = Total("total", Cell(label), Cell(style.money(sale.total), {"total": sale.total} | _currency(style), True))
    if traits.gross_prices:
        rows += [total, *taxes, *([row("net_total", sale.net, "netTotal")] if taxes and style.one_in(2) else [])]
    elif traits.tax_rates:
        label = "net_total" if sale.adjustments or not style.one_in(4) else "subtotal"
        rows += [row(label, sale.net, "netTotal", *([] if sale.adjustments else ["lineItemsTotal"])), *taxes, total]
    else:
        rows += [*([row("net_total", sale.net, "netTotal")] if style.one_in(2) else []), total]

    if sale.prepaid:
        printed = write(sale.prepaid * style.random.choice([1, -1]))
        rows.append(Total("prepaid", Cell(style.label("prepaid")), figure(printed, sale.prepaid, "prepaid")))
    if sale.rounding:
        rows.append(row("rounding", sale.rounding, "rounding"))
    if sale.due != sale.total or (traits.kind == "invoice" and style.one_in(6)):
        rows.append(row("amount_due", sale.due, "amountDue"))
    return rows


def _currency(style: Style) -> dict[str, str]:
    """Return what the currency symbol states. A bare dollar sign does not say which dollar it is."""
    return {} if "$" in style.traits.currency_format else {"currency": style.country.currency}


def _adjustment_label(sale: Sale, index: int, style: Style) -> Cell:
    adjustment = sale.adjustments[index]
    reason = style.label("rebate" if adjustment.percent else "freight")
    text = f"{reason} {style.percent(adjustment.percent)}" if adjustment.percent else reason
    states: dict[str, object] = {f"adjustments.{index}.reason": reason}
    if len(sale.taxes) > 1:
        text += f" ({style.label('vat')} {style.percent(adjustment.rate)})"
        states[f"adjustments.{index}.taxRate"] = adjustment.rate
    return Cell(text, states, is_figure=True)


def _tax_label(sale: Sale, index: int, style: Style) -> Cell:
    tax = sale.taxes[index]
    base = style.number(tax.base)
    text = style.label(
        "included_tax" if style.traits.gross_prices else "tax_row", rate=style.percent(tax.rate), base=base
    )
    states = {f"taxes.{index}.rate": tax.rate} | ({f"taxes.{index}.base": tax.base} if text.endswith(base) else {})
    return Cell(text, states, is_figure=True)


def _print_down(sheet: Sheet, totals: list[Total], style: Style) -> None:
    colon, right = style.random.choice(["", "", ":"]), sheet.right - 4
    labels_end = right - max(sheet.measure(total.amount.text, True) for total in totals) - style.random.choice([14, 40])
    left = labels_end - max(sheet.measure(total.label.text + colon, True) for total in totals)
    x, align = style.random.choice([(left, "left"), (left, "left"), (labels_end, "right"), (sheet.left + 4, "left")])
    for total in totals:
        if total.is_bold and style.traits.ruling != "none":
            sheet.rectangle(min(x, left) - 4, sheet.right)
        label = Cell(total.label.text + colon, total.label.states, total.label.is_figure)
        sheet.put(label, x, align, total.is_bold, row=total.path)
        sheet.put(total.amount, right, "right", total.is_bold, row=total.path)
        sheet.down(1.2)


def _print_across(sheet: Sheet, totals: list[Total]) -> None:
    room = sheet.right - sheet.left
    widest = max(max(sheet.measure(each.label.text) * 0.85, sheet.measure(each.amount.text, True)) for each in totals)
    per_row = min(len(totals), int(room // (widest + 12)))
    width = min(room / per_row, widest + 50)
    for start in range(0, len(totals), per_row):
        top, some = sheet.y, totals[start : start + per_row]
        for column, total in enumerate(some):
            right, sheet.y = sheet.right - (len(some) - 1 - column) * width, top
            sheet.rectangle(right - width, right, 2.4 * sheet.line_height)
            sheet.down(0.2)
            sheet.put(total.label, right - 5, "right", scale=0.85, row=total.path)
            sheet.down()
            sheet.put(total.amount, right - 5, "right", total.is_bold, row=total.path)
        sheet.down(1.2)


def print_tax_table(sheet: Sheet, sale: Sale, style: Style, letters: dict[Decimal, str] | None = None) -> None:
    """Print a row for each rate. On a till receipt each rate has a letter."""
    headings = {"rate": style.label("rate"), "base": style.label("base"), "tax": style.label("tax")}
    if style.traits.gross_prices or not style.one_in(3):
        headings["gross"] = style.label("gross")
    if letters:
        # The shortest variants, since the paper is narrow.
        headings = {key: min(style.country.labels[key], key=len).format(vat=style.label("vat")) for key in headings}
    elif style.one_in(4):
        headings = {"base": headings["base"]} | headings
    rows = {None: {column: Cell(text) for column, text in headings.items()}}
    for index, tax in enumerate(sale.taxes):
        path, rate = f"taxes.{index}", style.percent(tax.rate, "" if letters else headings["rate"])
        rows[path] = {
            "rate": figure(f"{letters[tax.rate]} {rate}" if letters else rate, tax.rate, f"{path}.rate"),
            "base": figure(style.number(tax.base), tax.base, f"{path}.base"),
            "tax": figure(style.number(tax.amount), tax.amount, f"{path}.amount"),
            "gross": figure(style.number(tax.base + tax.amount)),
        }
    if len(sale.taxes) > 1 and not style.one_in(3):
        rows["taxes"] = {
            "rate": Cell(style.label("sum")),
            "base": figure(style.number(sale.net), sale.net, "netTotal"),
            "tax": figure(style.number(sale.tax), sale.tax, "taxTotal"),
            "gross": figure(style.number(sale.total)),
        }
    gap = 8 if letters else 18
    widths = {key: max(sheet.measure(cells[key].text, True) for cells in rows.values()) + gap for key in headings}
    scale = min(1, (sheet.right - sheet.left) / sum(widths.values()))
    width = scale * sum(widths.values())
    left = style.random.choice([sheet.left, sheet.right - width])
    for path, cells in rows.items():
        right = left
        for column in headings:
            right += scale * widths[column]
            sheet.put(cells[column], right - 4, "right", bold=path is None, scale=scale, row=path)
        sheet.down(1.1)
        if path is None and not letters:
            sheet.rectangle(left, left + width)
    sheet.down(0.8)
