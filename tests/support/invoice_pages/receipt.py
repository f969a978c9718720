"""Prints a till receipt: narrow, with a letter for each tax rate, and with cash and change."""

from decimal import ROUND_UP, Decimal

from tests.support.invoice_pages.header import tax_id_line
from tests.support.invoice_pages.rows import Row, build_rows
from tests.support.invoice_pages.sale import Sale
from tests.support.invoice_pages.sheet import Cell, Sheet, figure
from tests.support.invoice_pages.style import Style
from tests.support.invoice_pages.totals import list_totals, print_tax_table

# 80 mm, in points.
_PAPER_WIDTH = 227


def print_receipt(sale: Sale, style: Style) -> Sheet:
    traits, seller, middle = style.traits, sale.seller, _PAPER_WIDTH / 2
    sheet = Sheet(_PAPER_WIDTH, 0, margin=10, font=traits.font, size=min(traits.font_size, 8.5), y=18)
    sheet.write(Cell(seller.name, {"seller.name": seller.name}), middle, "center", bold=True)
    for line in (seller.street, seller.city, tax_id_line(seller, "seller", style)):
        sheet.write(line, middle, "center", scale=0.9)
    sheet.down(0.5)
    sheet.write(style.label("receipt"), middle, "center", bold=True)
    is_dated_at_top = style.one_in(2)
    if is_dated_at_top:
        _print_number_and_date(sheet, sale, style)
    _print_dashes(sheet)

    letters = dict(zip((tax.rate for tax in sale.taxes), "ABC", strict=False))
    has_table, is_quantity_first = traits.tax_summary == "table", style.one_in(3)
    for row in build_rows(sale, style):
        _print_item(sheet, row, letters if has_table else {}, is_quantity_first)
    _print_dashes(sheet)
    _print_totals(sheet, sale, style)
    if has_table:
        print_tax_table(sheet, sale, style, letters)
    if not is_dated_at_top:
        _print_number_and_date(sheet, sale, style)
    sheet.write(style.label("thanks"), middle, "center")
    sheet.height = sheet.y + 20
    return sheet


def _print_dashes(sheet: Sheet) -> None:
    sheet.write("-" * int((sheet.right - sheet.left) / sheet.measure("-")), sheet.left)


def _print_number_and_date(sheet: Sheet, sale: Sale, style: Style) -> None:
    time = f"{style.random.randrange(8, 21):02}:{style.random.randrange(60):02}"
    sheet.write(Cell(f"{style.label('receipt_number')} {sale.number}", {"number": sale.number}), sheet.left)
    sheet.write(Cell(f"{style.date(sale.issue_date)}  {time}", {"issueDate": sale.issue_date.isoformat()}), sheet.left)


def _print_item(sheet: Sheet, row: Row, letters: dict[Decimal, str], is_quantity_first: bool) -> None:
    """Print an item. If more than one was sold, its quantity and price get a line above the amount's."""
    cells, path = row.cells, row.path
    quantity = cells["quantity"].states[f"{path}.quantity"] if "quantity" in cells else 1
    lines = [(cells["description"], sheet.left)]
    if quantity != 1:
        states = {f"{path}.quantity": quantity} | cells["price"].states
        priced = Cell(f"{quantity} x {cells['price'].text}", states, is_figure=True)
        lines.insert(0 if is_quantity_first else 1, (priced, sheet.left + 12))
    for cell, left in lines:
        sheet.put(cell, left, row=path)
        sheet.down()
    sheet.down(-1)
    sheet.put(cells["amount"], sheet.right - 12, "right", row=path)
    if letters:
        rate = cells["rate"].states
        sheet.put(Cell(letters[rate[f"{path}.taxRate"]], rate), sheet.right, "right", row=path)
    sheet.down()


def _print_totals(sheet: Sheet, sale: Sale, style: Style) -> None:
    note = Decimal(style.random.choice([5, 10, 50]) * style.country.price_level)
    cash = (sale.due / note).quantize(Decimal(1), ROUND_UP) * note
    rows = [(total.path, total.label, total.amount) for total in list_totals(sale, style)]
    for label, amount in (("cash", cash), ("change", cash - sale.due)):
        rows.append((label, Cell(style.label(label)), figure(style.number(amount))))
    for path, label, amount in rows:
        sheet.put(label, sheet.left, bold=path == "total", row=path)
        sheet.put(amount, sheet.right - 12, "right", bold=path == "total", row=path)
        sheet.down()
    sheet.down(0.6)
