"""The pages of an invoice as positioned text and lines. Positions are in points from the top left corner."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from reportlab.lib.utils import simpleSplit
from reportlab.pdfbase.pdfmetrics import stringWidth

from ingest.readers.pages.words import Box
from tests.support.invoice_pages.fonts import load_face


@dataclass(frozen=True)
class Cell:
    """Text, and what it means."""

    text: str
    # The values that the text states, by their paths in the invoice, such as `lineItems.3.amount`.
    states: dict[str, Any] = field(default_factory=dict)
    # Whether all its digits belong to amounts, quantities or rates of the table or the totals.
    is_figure: bool = False


def figure(text: str, value: Any = None, *paths: str) -> Cell:
    """Build the cell of an amount, quantity or rate, which states the value for each of the paths."""
    return Cell(text, dict.fromkeys(paths, value), is_figure=True)


class Text(NamedTuple):
    cell: Cell
    page: int
    left: float
    baseline: float
    face: str
    size: float
    # The item or the row of the totals that the text belongs to.
    row: str | None

    def box(self, start: int = 0, end: int | None = None) -> Box:
        """Return the box of the text, or of a slice of it."""
        left, right = (self.left + stringWidth(self.cell.text[:at], self.face, self.size) for at in (start, end))
        return Box(left, self.baseline - 0.85 * self.size, right, self.baseline + 0.2 * self.size)


class Shape(NamedTuple):
    """A rectangle's outline, or a gray area. A rectangle without height is a line."""

    page: int
    box: Box
    is_filled: bool


@dataclass
class Sheet:
    """Collects what is printed. `y` is the top of the current line, on the current page."""

    width: float
    height: float
    margin: float
    font: str
    size: float
    line_spacing: float = 1.35
    page: int = 1
    y: float = 0
    texts: list[Text] = field(default_factory=list)
    shapes: list[Shape] = field(default_factory=list)

    @property
    def left(self) -> float:
        return self.margin

    @property
    def right(self) -> float:
        return self.width - self.margin

    @property
    def line_height(self) -> float:
        return self.size * self.line_spacing

    @property
    def page_count(self) -> int:
        return max(text.page for text in self.texts)

    def measure(self, text: str, bold: bool = False) -> float:
        return stringWidth(text, load_face(self.font, bold), self.size)

    def wrap(self, text: str, width: float) -> list[str]:
        return simpleSplit(text, load_face(self.font, False), self.size, width)

    def put(
        self,
        cell: Cell | str,
        x: float,
        align: str = "left",
        bold: bool = False,
        scale: float = 1,
        row: str | None = None,
    ) -> None:
        """Print on the current line. `x` is the text's left edge, center or right edge."""
        cell = Cell(cell) if isinstance(cell, str) else cell
        left = x - self.measure(cell.text, bold) * scale * {"left": 0, "center": 0.5, "right": 1}[align]
        size = self.size * scale
        if cell.text:
            self.texts.append(Text(cell, self.page, left, self.y + size, load_face(self.font, bold), size, row))

    def write(self, cell: Cell | str, x: float, align: str = "left", bold: bool = False, scale: float = 1) -> None:
        """Print, and go to the next line."""
        self.put(cell, x, align, bold, scale)
        self.down(scale)

    def down(self, lines: float = 1) -> None:
        self.y += lines * self.line_height

    def rectangle(self, left: float, right: float, height: float = 0, is_filled: bool = False) -> None:
        self.shapes.append(Shape(self.page, Box(left, self.y, right, self.y + height), is_filled))

    def make_room(self, lines: float) -> None:
        """Start a new page unless this many lines fit above the footer."""
        if not self.has_room(lines):
            self.new_page()

    def has_room(self, lines: float) -> bool:
        return self.y + lines * self.line_height <= self.height - 100

    def new_page(self) -> None:
        self.page, self.y = self.page + 1, 80
