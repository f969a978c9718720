"""Splits a row into phrases: labels, each with the figures that follow it."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from ingest.readers.pages.invoice.figures import Figure, Figures
from ingest.readers.pages.invoice.roles import Role, role_in_totals
from ingest.readers.pages.invoice.vocabulary import Label, Tag, read_label
from ingest.readers.pages.layout import Cell, Row


@dataclass
class Phrase:
    row: Row
    text: str = ""
    figures: list[Figure] = field(default_factory=list)

    @property
    def label(self) -> Label:
        return read_label(self.text.strip())

    @property
    def role(self) -> Role:
        return role_in_totals(self.label)

    @property
    def numbers(self) -> list[Figure]:
        return [each for each in self.figures if not each.is_percent]

    @property
    def percent(self) -> Figure | None:
        return next((each for each in reversed(self.figures) if each.is_percent), None)


def find_phrases(
    row: Row, cells: Iterable[Cell], figures: Figures, is_wanted: Callable[[Figure], bool]
) -> Iterator[Phrase]:
    """Yield the phrases in these cells of a row. Figures that are not wanted count as text."""
    phrase = Phrase(row)
    for cell in (each for each in cells if not _is_sentence(each)):
        position = 0
        for figure in filter(is_wanted, figures.in_cell(cell)):
            text = figure.before[position:].strip()
            if _starts_phrase(phrase, read_label(text), is_new_cell=not position):
                yield from [phrase] if phrase.figures else []
                phrase = Phrase(row)
            phrase.text += f" {text} {figure.text}" if figure.is_percent else f" {text}"
            phrase.figures.append(figure)
            position = len(cell.text) - len(figure.after)
        rest = read_label(cell.text[position:].strip())
        if not position and _starts_phrase(phrase, rest, is_new_cell=True):
            yield from [phrase] if phrase.figures else []
            phrase = Phrase(row)
        # Text after a figure goes on with its label, as in `19% VAT`, unless it is a remark on a complete one.
        if not position or not rest.unknown_words or phrase.role is Role.UNKNOWN:
            phrase.text += f" {rest.text}"
    yield from [phrase] if phrase.figures else []


def _is_sentence(cell: Cell) -> bool:
    """Return whether the cell is prose, such as the terms of payment. A sentence on included tax does count."""
    label = read_label(cell.text)
    if label.has(Tag.TAX) and label.has(Tag.CONTAINED, Tag.WITH):
        return False
    return len(cell.words) > 12 or label.unknown_words > 5 or (label.has(Tag.ASIDE) and len(cell.words) > 6)


def _starts_phrase(phrase: Phrase, label: Label, is_new_cell: bool) -> bool:
    has_role = role_in_totals(label) is not Role.UNKNOWN
    if any(each.looks_like_money for each in phrase.figures):
        is_other_text = is_new_cell and label.unknown_words > 0 and len(label.text) > 3
        return has_role or label.has(Tag.WITH, Tag.CONTAINED) or is_other_text
    if not (is_new_cell and has_role):
        return False
    # A label may be spread over cells, as in `Total | incl. VAT`. Other text to its left is a remark.
    goes_on = label.starts_with(Tag.WITH, Tag.WITHOUT, Tag.NET, Tag.GROSS, Tag.TAX) or phrase.percent
    is_remark = (
        phrase.label.unknown_words or phrase.numbers or re.search("[0-9]{3}", phrase.text) or phrase.role is Role.ASIDE
    )
    return bool(is_remark or not goes_on)
