"""Reads one scanned page: straightens it, finds its lines of text, and reads their words."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from PIL.Image import Image, Resampling

from ingest.readers.pages.sources.ocr.lines import read_words
from ingest.readers.pages.sources.ocr.models import Corners, Pixels, find_lines
from ingest.readers.pages.sources.ocr.straightening import Straightened, straighten
from ingest.readers.pages.words import Box, Page, Word

# Sizes are areas and not lengths, so that a long till receipt keeps its width. Lines are read at up to 300 dpi on A4,
# and found at about 140 dpi.
_MAX_PIXELS = 9_000_000
_FINDING_PIXELS = 1_900_000
_MAX_ENLARGEMENT = 4
# OpenCV rotates no image with a side of 32,767 pixels.
_MAX_SIDE = 20_000
# The share of a found line's height that the line has in print. The rest is margin.
_TEXT_HEIGHT = 0.8


def read_scan(scan: Image) -> Page:
    """Return the words of a page. Their boxes are in pixels."""
    scale = min(math.sqrt(_MAX_PIXELS / (scan.width * scan.height)), _MAX_SIDE / max(scan.size), 1)
    size = math.ceil(scan.width * scale), math.ceil(scan.height * scale)
    page = straighten(np.asarray(scan.convert("L").resize(size, Resampling.LANCZOS)))
    lines = find_lines(page.image, min(_FINDING_PIXELS, _MAX_ENLARGEMENT * page.image.size))
    # Text up a margin is left out, as it is from a text layer.
    lines = [line for line in lines if _size(line)[1] < 3 * _size(line)[0]]
    if not lines:
        return Page([], is_scanned=True)
    rules = _vertical_rules(page.image, int(np.median([_size(line)[1] for line in lines])))
    found = [word for line in lines for word in _words_in(line, page.image, rules)]
    return Page([Word(text, box, _shown_at(box, page, size)) for text, box in found], is_scanned=True)


def _size(line: Corners) -> tuple[int, int]:
    return max(round(math.dist(line[0], line[1])), 1), max(round(math.dist(line[0], line[3])), 1)


def _vertical_rules(page: Pixels, line_height: int) -> Pixels:
    """Return an image in which only the thin, dark strokes that are much taller than a line of text are light."""
    thin = cv2.morphologyEx(page, cv2.MORPH_BLACKHAT, np.ones((1, line_height // 4 | 1), np.uint8))
    return cv2.morphologyEx(thin, cv2.MORPH_OPEN, np.ones((line_height * 3 // 2 | 1, 1), np.uint8))


def _words_in(line: Corners, page: Pixels, rules: Pixels) -> Iterator[tuple[str, Box]]:
    width, height = _size(line)
    # Maps a point of the cut-out line to the page.
    to_page = np.column_stack([(line[1] - line[0]) / width, (line[3] - line[0]) / height, line[0]])

    def cut_out(image: Pixels) -> Pixels:
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, to_page, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)

    # A stroke of a large letter is tall too, but only a rule crosses the whole line.
    crosses = cv2.dilate(cut_out(rules), np.ones((1, 3), np.uint8)).min(axis=0) > 30
    for span in read_words(cut_out(page), crosses):
        (left, left_y), (right, right_y) = ((to_page @ (x, height / 2, 1)).tolist() for x in (span.left, span.right))
        middle, half = (left_y + right_y) / 2, _TEXT_HEIGHT * height / 2
        yield span.text, Box(*(round(edge, 1) for edge in (left, middle - half, right, middle + half)))


def _shown_at(box: Box, page: Straightened, size: tuple[int, int]) -> Box:
    corners = np.array([(x, y) for x in (box.left, box.right) for y in (box.top, box.bottom)])
    fractions = (page.to_original(corners) / size).clip(0, 1).round(4)
    return Box(*fractions.min(axis=0).tolist(), *fractions.max(axis=0).tolist())
