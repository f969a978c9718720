"""Prints what follows the totals: the terms of payment, and the footer of each page."""

from datetime import timedelta
from decimal import Decimal

from tests.support.invoice_pages.header import bank_lines, tax_id_line
from tests.support.invoice_pages.sale import Sale, to_cents
from tests.support.invoice_pages.sheet import Cell, Sheet
from tests.support.invoice_pages.style import Style


def print_terms(sheet: Sheet, sale: Sale, style: Style) -> None:
    traits = style.traits
    sentences = [] if traits.tax_rates else [style.label("exempt")]
    if traits.kind == "invoice":
        sentences.append(style.label("terms", days=sale.days_to_pay, amount=style.money(sale.due)))
        if traits.decoys and style.one_in(2):
            discount, day = to_cents(sale.due * 2 / 100), style.date(sale.issue_date + timedelta(10))
            amounts = {"discount": style.money(discount), "amount": style.money(sale.due - discount)}
            sentences.append(style.label("early_payment", date=day, **amounts))
        sentences.append(style.label("thanks"))
    lines = [Cell(line) for sentence in sentences for line in sheet.wrap(sentence, sheet.right - sheet.left)]
    # Otherwise the footer has them.
    if style.one_in(3):
        lines += bank_lines(sale, style)
    sheet.down()
    for line in lines:
        sheet.make_room(1)
        sheet.write(line, sheet.left)


def print_footers(sheet: Sheet, sale: Sale, style: Style) -> None:
    """Print every page's number and footer, and the invoice's number at the top of later pages."""
    seller, stated = sale.seller, {path for text in sheet.texts for path in text.cell.states}
    legal = [Cell(style.label("register"))]
    if "seller.taxId" not in stated:
        legal.append(tax_id_line(seller, "seller", style))
    if style.traits.decoys:
        capital = Decimal(style.random.choice([10_000, 25_000, 150_000]))
        legal.append(Cell(style.label("capital", amount=style.money(capital))))
    bank = [] if "payeeAccount" in stated else bank_lines(sale, style)
    blocks = [block for block in ([Cell(seller.name), Cell(seller.street), Cell(seller.city)], legal, bank) if block]
    pages, print_blocks = sheet.page_count, style.random.choice([_print_as_columns, _print_as_lines])
    is_repeated = not style.one_in(4)
    for page in range(1, pages + 1):
        sheet.page = page
        if page > 1:
            sheet.y = 45
            sheet.put(seller.name, sheet.left, bold=True)
            sheet.put(f"{style.label(style.traits.kind)} {sale.number}", sheet.right, "right")
        sheet.y = sheet.height - 90
        if pages > 1 or style.one_in(2):
            sheet.put(style.label("page", page=page, pages=pages), sheet.right, "right", scale=0.85)
        if is_repeated or page == pages:
            sheet.y = sheet.height - 74
            sheet.rectangle(sheet.left, sheet.right)
            sheet.down(0.4)
            print_blocks(sheet, blocks)


def _print_as_columns(sheet: Sheet, blocks: list[list[Cell]]) -> None:
    widths = [max(sheet.measure(cell.text) for cell in block) for block in blocks]
    room = sheet.right - sheet.left
    scale = min(0.8, (room - 30) / sum(widths))
    top, left, gap = sheet.y, sheet.left, (room - scale * sum(widths)) / (len(blocks) - 1)
    for block, width in zip(blocks, widths, strict=True):
        sheet.y = top
        for cell in block:
            sheet.write(cell, left, scale=scale)
        left += scale * width + gap


def _print_as_lines(sheet: Sheet, blocks: list[list[Cell]]) -> None:
    for block in blocks:
        states = {path: value for cell in block for path, value in cell.states.items()}
        line = Cell(" - ".join(cell.text for cell in block), states)
        scale = min(0.8, (sheet.right - sheet.left) / sheet.measure(line.text))
        sheet.write(line, sheet.width / 2, "center", scale=scale)
