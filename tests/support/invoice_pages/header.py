"""Prints the top of an invoice: the parties, the title, and fields such as the number and the dates."""

from datetime import timedelta

from stdnum import iban

from tests.support.invoice_pages.companies import Company
from tests.support.invoice_pages.sale import Sale
from tests.support.invoice_pages.sheet import Cell, Sheet
from tests.support.invoice_pages.style import Style

Field = tuple[str, Cell]


def print_header(sheet: Sheet, sale: Sale, style: Style) -> None:
    traits, title = style.traits, _title(sale, style)
    fields = [(label, cell) for label, cell in _fields(sale, style) if cell.states.keys().isdisjoint(title.states)]
    sheet.y = 40
    if traits.parties == "side_by_side":
        _print_title(sheet, title, style)
        _print_fields(sheet, fields, style, on_the_right=style.one_in(2))
        _print_parties_side_by_side(sheet, sale, style)
    else:
        _print_letterhead(sheet, sale, style)
        top = sheet.y
        _print_buyer(sheet, sale, style)
        is_beside_buyer = traits.header != "label_above" and not style.one_in(3)
        if is_beside_buyer:
            bottom, sheet.y = sheet.y, top
            _print_fields(sheet, fields, style, on_the_right=True)
            sheet.y = max(bottom, sheet.y)
        _print_title(sheet, title, style)
        if not is_beside_buyer:
            _print_fields(sheet, fields, style, on_the_right=False)


def tax_id_line(company: Company, role: str, style: Style) -> Cell:
    # Within these countries the id is usually printed without the country's code.
    is_domestic = style.traits.language in ("pl", "it", "es", "pt") and style.seed % 3 > 0
    tax_id = company.tax_id[2:] if is_domestic else company.tax_id
    return Cell(f"{style.label('tax_id')}: {tax_id}", {f"{role}.taxId": tax_id})


def bank_lines(sale: Sale, style: Style) -> list[Cell]:
    if (account := sale.seller.account) is None:
        return []
    printed = iban.format(account) if style.seed % 4 else account
    lines = [Cell(f"{style.label('account')}: {printed}", {"payeeAccount": account})]
    return [*lines, Cell(f"BIC: XMPL{account[:2]}2AXXX")] if style.traits.decoys else lines


def _title(sale: Sale, style: Style) -> Cell:
    title = style.label(style.traits.kind)
    if style.traits.header != "title":
        return Cell(title)
    day = style.date(sale.issue_date)
    text = style.label("full_title", title=title, number=sale.number, date=day)
    return Cell(text, {"number": sale.number} | ({"issueDate": sale.issue_date.isoformat()} if day in text else {}))


def _fields(sale: Sale, style: Style) -> list[Field]:
    def text(label: str, value: str, *paths: str) -> Field:
        return style.label(label), Cell(value, dict.fromkeys(paths, value))

    def day(label: str, days_after_issue: int, *paths: str) -> Field:
        value = sale.issue_date + timedelta(days_after_issue)
        return style.label(label), Cell(style.date(value), dict.fromkeys(paths, value.isoformat()))

    traits = style.traits
    fields = [text(f"{traits.kind}_number", sale.number, "number")]
    if traits.kind == "creditNote":
        fields += [day("date", 0, "issueDate"), text("preceding_invoice", sale.preceding_number, "precedingInvoice")]
    else:
        fields.append(day("issue_date", 0, "issueDate"))
        if not style.one_in(4):
            fields.append(day("due_date", sale.days_to_pay, "dueDate"))
    if traits.decoys:
        decoys = [
            text("customer_number", sale.customer_number),
            text("order_number", sale.order_number, "orderNumber"),
            day("delivery_date", -style.random.randrange(1, 9)),
            day("order_date", -style.random.randrange(9, 30)),
        ]
        if traits.parties == "letterhead":
            decoys.append(text("buyer_tax_id", sale.buyer.tax_id, "buyer.taxId"))
        for decoy in style.random.sample(decoys, style.random.randint(2, 4)):
            fields.insert(style.random.randint(0, len(fields)), decoy)
    return fields


def _print_title(sheet: Sheet, title: Cell, style: Style) -> None:
    scale = min(style.random.choice([1.4, 1.7, 2.1]), (sheet.right - sheet.left) / sheet.measure(title.text, True))
    sheet.write(title, sheet.left, bold=True, scale=scale)
    sheet.down(0.6)


def _print_fields(sheet: Sheet, fields: list[Field], style: Style, on_the_right: bool) -> None:
    # The title may have said everything.
    if not fields:
        return
    if style.traits.header == "label_above":
        _print_labels_above(sheet, fields, style)
        return
    colon = style.random.choice(["", ":", " :" if style.traits.language == "fr" else ":"])
    label_width = max(sheet.measure(label + colon, True) for label, _ in fields) + 10
    value_width = max(sheet.measure(cell.text) for _, cell in fields)
    left = sheet.right - label_width - value_width if on_the_right else sheet.left
    bold, layout = style.one_in(3), style.random.choice(["tabbed", "tabbed", "justified", "running"])
    for label, cell in fields:
        sheet.put(label + colon, left, bold=bold)
        if layout == "justified":
            sheet.write(cell, left + label_width + value_width, "right")
        else:
            sheet.write(cell, left + (label_width if layout == "tabbed" else sheet.measure(f"{label}{colon} ", bold)))
    sheet.down()


def _print_labels_above(sheet: Sheet, fields: list[Field], style: Style) -> None:
    room = sheet.right - sheet.left
    widest = max(max(sheet.measure(label, True) * 0.9, sheet.measure(cell.text)) for label, cell in fields)
    per_row = min(len(fields), int(room // (widest + 14)))
    width, is_boxed = room / per_row, style.one_in(2)
    for start in range(0, len(fields), per_row):
        top = sheet.y
        for column, (label, cell) in enumerate(fields[start : start + per_row]):
            left, sheet.y = sheet.left + column * width, top
            if is_boxed:
                sheet.rectangle(left, left + width, 2.4 * sheet.line_height)
            sheet.down(0.2)
            sheet.write(label, left + 4 * is_boxed, bold=True, scale=0.9)
            sheet.write(cell, left + 4 * is_boxed)
        sheet.down(0.3)
    sheet.down()


def _print_letterhead(sheet: Sheet, sale: Sale, style: Style) -> None:
    seller = sale.seller
    x, align = style.random.choice([(sheet.left, "left"), (sheet.right, "right"), (sheet.width / 2, "center")])
    sheet.write(Cell(seller.name, {"seller.name": seller.name}), x, align, bold=True, scale=1.5)
    sheet.write(f"{seller.street}, {seller.city}", x, align)
    sheet.write(f"{style.label('phone')} 0100 555 0199", x, align)
    # Otherwise the footer has it.
    if style.one_in(2):
        sheet.write(tax_id_line(seller, "seller", style), x, align)
    sheet.down(2)


def _print_buyer(sheet: Sheet, sale: Sale, style: Style) -> None:
    if style.traits.language in ("de", "nl") and not style.one_in(3):
        # A window envelope shows the sender in small print above the address.
        sheet.write(f"{sale.seller.name} · {sale.seller.city}", sheet.left, scale=0.7)
        sheet.down(0.4)
    else:
        sheet.write(style.label("buyer"), sheet.left, bold=True)
    _print_address(sheet, sale.buyer, "buyer", sheet.left)
    sheet.down(2)


def _print_parties_side_by_side(sheet: Sheet, sale: Sale, style: Style) -> None:
    parties = [("seller", sale.seller), ("buyer", sale.buyer)]
    if style.one_in(5):
        parties.reverse()
    top, colon = sheet.y, style.random.choice(["", ":"])
    for left, (role, company) in zip((sheet.left, sheet.width / 2 + 15), parties, strict=True):
        sheet.y = top
        sheet.write(style.label(role) + colon, left, bold=True)
        _print_address(sheet, company, role, left)
        sheet.write(tax_id_line(company, role, style), left)
    sheet.down(1.5)


def _print_address(sheet: Sheet, company: Company, role: str, left: float) -> None:
    for line in (Cell(company.name, {f"{role}.name": company.name}), company.street, company.city):
        sheet.write(line, left)
