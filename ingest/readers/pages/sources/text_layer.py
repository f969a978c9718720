"""Gets the words of a PDF page from its text layer. pdfium is not thread-safe, so call this in a child process only."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import pypdfium2
from pypdfium2 import raw

from ingest.readers.pages.words import Box, Word

# A gap of this share of the font size ends a word. Many PDFs position their words, and contain no spaces.
_WORD_GAP = 0.17


class _Character(NamedTuple):
    text: str
    # In the PDF's coordinates, with y negated so that it grows downwards.
    box: Box
    # The direction of the text, in clockwise quarter turns.
    turns: int


def read_words(page: pypdfium2.PdfPage) -> list[Word]:
    """Return the words that run in the page's main direction. Text up a margin or across a stamp is left out."""
    left, bottom, right, top = page.get_bbox()
    paper = Box(left, -top, right, -bottom)
    characters = [each for each in _characters(page) if each.text == " " or _contains(paper, each.box)]
    if not (directions := Counter(each.turns for each in characters if each.text != " ")):
        return []
    turns, shown_turns = directions.most_common(1)[0][0], page.get_rotation() // 90
    shown_paper = _turn(paper, shown_turns)
    words: dict[tuple[str, int, int], Word] = {}
    for letters in _split_into_words(characters, turns):
        text = unicodedata.normalize("NFKC", "".join(each.text for each in letters)).replace(" ", "")
        box = Box.around(each.box for each in letters)
        upright = _turn(box, -turns)
        # Some programs make bold text by printing it twice.
        position = (text, round(upright.left / 2), round(upright.top / 2))
        words.setdefault(position, Word(text, upright, _fractions(_turn(box, shown_turns), shown_paper)))
    return [word for word in words.values() if word.text]


def _characters(page: pypdfium2.PdfPage) -> Iterator[_Character]:
    """Yield the characters in the order of the file. Text that is slanted across the page is left out."""
    text_page = page.get_textpage()
    for index in range(text_page.count_chars()):
        # pdfium reports a hyphen at the end of a line as U+0002.
        text = chr(raw.FPDFText_GetUnicode(text_page, index)).replace("\x02", "-")
        # pdfium takes some dense tables for vertical writing, and then adds a line break after each letter.
        if text in "\r\n" and raw.FPDFText_IsGenerated(text_page, index):
            continue
        if text.isspace():
            yield _Character(" ", Box(0, 0, 0, 0), 0)
        elif text.isprintable() or text == "\N{SOFT HYPHEN}":
            matrix = raw.FS_MATRIX()
            raw.FPDFText_GetMatrix(text_page, index, matrix)
            turns = math.atan2(-matrix.b, matrix.a) / (math.pi / 2)
            left, bottom, right, top = text_page.get_charbox(index, loose=True)
            if abs(turns - round(turns)) < 0.05:
                yield _Character(
                    text.replace("\N{SOFT HYPHEN}", "-"), Box(left, -top, right, -bottom), round(turns) % 4
                )


def _split_into_words(characters: list[_Character], turns: int) -> Iterator[list[_Character]]:
    word: list[_Character] = []
    for character in characters:
        is_letter = character.text != " " and character.turns == turns
        if word and not (is_letter and _follows(_turn(word[-1].box, -turns), _turn(character.box, -turns))):
            yield word
            word = []
        if is_letter:
            word.append(character)
    if word:
        yield word


def _follows(previous: Box, box: Box) -> bool:
    """Return whether a character continues the word of the previous one."""
    size = max(previous.height, box.height)
    is_on_line = abs(previous.center_y - box.center_y) < size / 2
    return is_on_line and previous.left - size / 10 <= box.left <= previous.right + _WORD_GAP * size


def _contains(paper: Box, box: Box) -> bool:
    return paper.left <= box.center_x <= paper.right and paper.top <= box.center_y <= paper.bottom and box.height > 0


def _turn(box: Box, turns: int) -> Box:
    """Rotate a box clockwise about the origin."""
    for _ in range(turns % 4):
        box = Box(-box.bottom, box.left, -box.top, box.right)
    return box


def _fractions(box: Box, paper: Box) -> Box:
    left, right = ((x - paper.left) / paper.width for x in (box.left, box.right))
    top, bottom = ((y - paper.top) / paper.height for y in (box.top, box.bottom))
    return Box(*(round(min(max(edge, 0), 1), 4) for edge in (left, top, right, bottom)))
