"""Splits a line of text that OCR has found into words, and measures where each one starts and ends."""

import unicodedata
from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import fmean
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ingest.readers.pages.sources.ocr.models import Character, Pixels, read_line

# These are shares of the line's height. A gap this wide separates two cells, which are read one by one.
_CELL_GAP = 0.7
_MARGIN = 0.15
# In shades of grey, out of 255.
_RULE_CONTRAST = 30
# Below this, the model has read a stain or a picture.
_MIN_CONFIDENCE = 0.5

# For each column of pixels in a line, whether something is so.
Columns = NDArray[Any]


class Span(NamedTuple):
    """A word, and its edges in pixels from the line's left edge."""

    text: str
    left: int
    right: int


def read_words(line: Pixels, is_rule: Columns) -> Iterator[Span]:
    """Yield the words of a line. `is_rule` marks where a table's vertical rules cross it."""
    height, paper = line.shape[0], int(np.median(line))
    # On a dark ground, the gaps between large, light letters look like rules too.
    is_darker = np.median(line, axis=0) < paper - _RULE_CONTRAST
    is_rule = is_rule & (np.convolve(is_darker, np.ones(5), "full")[2:-2] > 0)
    line = np.where(is_rule, np.uint8(paper), line)
    has_ink = _ink_columns(line, paper)
    margin = round(_MARGIN * height)
    for left, right in _cells(has_ink, is_rule, _CELL_GAP * height):
        start, end = max(left - height // 12, 0), right + height // 12
        cell = np.pad(line[:, start:end], ((0, 0), (margin, margin)), constant_values=paper)
        characters = [each._replace(x=each.x + start - margin) for each in read_line(cell)]
        if characters and fmean(each.confidence for each in characters) >= _MIN_CONFIDENCE:
            yield from _split_at_spaces(characters, has_ink, left, right)


def _ink_columns(line: Pixels, paper: int) -> Columns:
    """Tell which columns have ink, be it darker or lighter than the paper."""
    # The top and the bottom may have parts of the neighbouring lines.
    edge = line.shape[0] // 6
    contrast = cv2.absdiff(line, np.full_like(line, paper))[edge : line.shape[0] - edge]
    # Subtracting each row's median takes out underlines and horizontal rules.
    contrast = contrast - np.minimum(contrast, np.percentile(contrast, 10, axis=1, keepdims=True))
    strongest = contrast.max(axis=0)
    return strongest > 0.35 * np.percentile(strongest, 90)


def _cells(has_ink: Columns, is_rule: Columns, min_gap: float) -> list[tuple[int, int]]:
    """Return the left and right edges of the stretches of ink that wide gaps or rules separate."""
    inked = np.flatnonzero(has_ink)
    if not len(inked):
        return []
    is_break = (np.diff(inked) > min_gap) | (np.diff(is_rule.cumsum()[inked]) > 0)
    return [(int(part[0]), int(part[-1]) + 1) for part in np.split(inked, np.flatnonzero(is_break) + 1)]


def _split_at_spaces(characters: list[Character], has_ink: Columns, left: int, right: int) -> Iterator[Span]:
    """Yield a cell's words. The model's positions are rough, so a word ends at the widest gap before the next one."""
    words = [list(word) for is_space, word in groupby(characters, lambda each: each.text.isspace()) if not is_space]
    gaps = [_widest_gap(has_ink, word[-1].x, following[0].x) for word, following in pairwise(words)]
    edges = [left, *(min(max(edge, left), right) for gap in gaps for edge in gap), right]
    for word, start, end in zip(words, edges[::2], edges[1::2], strict=False):
        text = unicodedata.normalize("NFKC", "".join(each.text for each in word)).replace(" ", "")
        yield Span(text, start, max(end, start + 1))


def _widest_gap(has_ink: Columns, after: float, before: float) -> tuple[int, int]:
    """Return the edges of the widest stretch without ink that reaches between two positions."""
    inked = np.flatnonzero(has_ink)
    starts, ends = inked[:-1] + 1, inked[1:]
    widths = np.where((ends > after) & (starts < before), ends - starts, 0)
    if not widths.any():
        middle = round((after + before) / 2)
        return middle - 1, middle + 1
    return int(starts[widths.argmax()]), int(ends[widths.argmax()])
