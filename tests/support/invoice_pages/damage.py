"""Damages a printed invoice in one place, as a misreading or a forgery would."""

import re
from dataclasses import replace
from random import Random
from typing import NamedTuple

from tests.support.invoice_pages.sheet import Sheet


class Damage(NamedTuple):
    """What was changed."""

    page: int
    # Such as `lineItems.3`, `taxes.0` or `total`. A carried sum has none.
    row: str | None
    # The paths of the truth that the text stated. There are none for a figure such as a line's gross amount.
    paths: tuple[str, ...]
    before: str
    # Empty if the row was removed.
    after: str


def change_digit(sheet: Sheet, random: Random) -> tuple[Sheet, Damage]:
    text = random.choice([text for text in sheet.texts if text.cell.is_figure and re.search("[0-9]", text.cell.text)])
    before = text.cell.text
    at = random.choice([digit.start() for digit in re.finditer("[0-9]", before)])
    # A leading zero would give the change away.
    is_leading = not re.search(r"[0-9][.,]?$", before[:at])
    digit = random.choice([each for each in "0123456789"[is_leading:] if each != before[at]])
    after = before[:at] + digit + before[at + 1 :]
    texts = [each._replace(cell=replace(each.cell, text=after)) if each is text else each for each in sheet.texts]
    return replace(sheet, texts=texts), Damage(text.page, text.row, tuple(text.cell.states), before, after)


def remove_row(sheet: Sheet, random: Random) -> tuple[Sheet, Damage]:
    row = random.choice(sorted({text.row for text in sheet.texts if text.row}))
    removed = [text for text in sheet.texts if text.row == row]
    paths = tuple(path for text in removed for path in text.cell.states)
    damage = Damage(removed[0].page, row, paths, " ".join(text.cell.text for text in removed), "")
    return replace(sheet, texts=[text for text in sheet.texts if text.row != row]), damage
