"""Prints the table of items, over as many pages as it needs."""

from dataclasses import replace
from decimal import Decimal

from tests.support.invoice_pages.rows import Row, build_rows, heading_of
from tests.support.invoice_pages.sale import Sale
from tests.support.invoice_pages.sheet import Cell, Sheet, figure
from tests.support.invoice_pages.style import Style

_TEXT_COLUMNS = ("position", "sku", "description", "unit")


def print_table(sheet: Sheet, sale: Sale, style: Style) -> None:
    size = sheet.size
    _Table(sheet, style, build_rows(sale, style)).print()
    sheet.size = size
    sheet.down(0.8)


class _Table:
    def __init__(self, sheet: Sheet, style: Style, rows: list[Row]) -> None:
        self.sheet, self.style, self.traits, self.rows = sheet, style, style.traits, rows
        # In lines, above and below each row.
        self.padding = style.random.choice([0.1, 0.2, 0.35])
        names_currency = not self.traits.currency_in_lines and style.one_in(3)
        self.headings = {column: self._heading(column, names_currency) for column in self.traits.columns}
        while (widths := self._fit_widths()) is None:
            sheet.size -= 0.25
        self.edges, left = {}, sheet.left
        for column, width in widths.items():
            self.edges[column], left = (left, left + width), left + width

    @property
    def inset(self) -> float:
        return self.sheet.size * 0.5

    def print(self) -> None:
        sheet, carried = self.sheet, Decimal(0)
        self._print_headings()
        for index, row in enumerate(self.rows):
            description = self._wrap_description(row)
            if not sheet.has_room(len(description) + 2.5):
                self._turn_page(carried)
            self._print_row(row, description, is_striped=index % 2 == 1)
            carried += row.amount
        if self.traits.ruling != "none":
            sheet.rectangle(sheet.left, sheet.right)

    def _heading(self, column: str, names_currency: bool) -> list[str]:
        """Return the heading's rows."""
        text = heading_of(column, self.style)
        if names_currency and column in ("price", "amount"):
            text += f" {self.style.country.currency}"
        words = text.split()
        if not self.traits.two_row_headings or len(words) == 1:
            return [text]
        splits = ([" ".join(words[:at]), " ".join(words[at:])] for at in range(1, len(words)))
        return min(splits, key=lambda rows: max(map(len, rows)))

    def _fit_widths(self) -> dict[str, float] | None:
        """Share the page's width among the columns. Return None if the font is too large for that."""
        sheet, widths = self.sheet, {}
        for column, heading in self.headings.items():
            texts = [row.cells[column].text for row in self.rows if column in row.cells]
            if column == "description":
                texts = ["n" * 20, *" ".join(texts).split(), *(row.note.text for row in self.rows if row.note)]
            widest = max(*(sheet.measure(text, True) for text in heading), *map(sheet.measure, texts))
            widths[column] = widest + 2 * self.inset
        spare = sheet.right - sheet.left - sum(widths.values())
        if spare < 0:
            return None
        extra = min(20, spare * 0.4 / len(widths))
        widths = {column: width + extra for column, width in widths.items()}
        widths["description"] += spare - extra * len(widths)
        return widths

    def _wrap_description(self, row: Row) -> list[Cell]:
        cell, (left, right) = row.cells["description"], self.edges["description"]
        first, *others = self.sheet.wrap(cell.text, right - left - 2 * self.inset)
        return [replace(cell, text=first), *map(Cell, others), *([row.note] if row.note else [])]

    def _put(self, cell: Cell | str, column: str, bold: bool = False, row: str | None = None) -> None:
        left, right = self.edges[column]
        align = "left" if column in _TEXT_COLUMNS else self.traits.alignment
        x = {"left": left + self.inset, "center": (left + right) / 2, "right": right - self.inset}[align]
        self.sheet.put(cell, x, align, bold, row=row)

    def _print_cells(self, cells: dict[str, list[Cell]], is_shaded: bool, row: str | None = None) -> None:
        """Print one row of the table, whose cells may have several lines. Without `row` it is the headings."""
        sheet, top = self.sheet, self.sheet.y
        height = (max(map(len, cells.values())) + 2 * self.padding) * sheet.line_height
        if is_shaded:
            sheet.rectangle(sheet.left, sheet.right, height, is_filled=True)
        for column, edges in self.edges.items():
            if self.traits.ruling == "grid":
                sheet.rectangle(*edges, height)
            sheet.down(self.padding)
            for cell in cells.get(column, ()):
                self._put(cell, column, bold=row is None, row=row)
                sheet.down()
            sheet.y = top
        sheet.y = top + height

    def _print_headings(self) -> None:
        cells = {column: [Cell(text) for text in heading] for column, heading in self.headings.items()}
        self._print_cells(cells, is_shaded=self.traits.ruling in ("grid", "stripes"))
        if self.traits.ruling == "lines":
            self.sheet.rectangle(self.sheet.left, self.sheet.right)

    def _print_row(self, row: Row, description: list[Cell], is_striped: bool) -> None:
        cells = {column: [cell] for column, cell in row.cells.items()} | {"description": description}
        self._print_cells(cells, is_striped and self.traits.ruling == "stripes", row.path)

    def _turn_page(self, carried: Decimal) -> None:
        self._print_carried_sum("carried", carried)
        self.sheet.new_page()
        if self.traits.repeated_headings:
            self._print_headings()
        self._print_carried_sum("brought", carried)

    def _print_carried_sum(self, label: str, carried: Decimal) -> None:
        if self.traits.carried_sums:
            self.sheet.down(0.2)
            self._put(self.style.label(label), "description", bold=True)
            self._put(figure(self.style.line_money(carried)), "amount")
            self.sheet.down(1.2)
