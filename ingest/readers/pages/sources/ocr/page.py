"""Reads one scanned page: straightens it, finds its lines of text, and reads their words."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from PIL.Image import Image, Resampling

from ingest.readers.pages.sources.ocr.layout import find_layout, line_size
from ingest.readers.pages.sources.ocr.lines import read_words
from ingest.readers.pages.sources.ocr.models import Corners, Pixels
from ingest.readers.pages.sources.ocr.straightening import Straightened, straighten
from ingest.readers.pages.words import Box, Page, Word

# An area and not a length, so that a long till receipt keeps its width. This is 300 dpi on A4.
_MAX_PIXELS = 9_000_000
# OpenCV rotates no image with a side of 32,767 pixels.
_MAX_SIDE = 20_000
# The share of a found line's height that the line has in print. The rest is margin.
_TEXT_HEIGHT = 0.85


def read_scan(scan: Image) -> Page:
    """Return the words of a page. Their boxes are in pixels."""
    scale = min(math.sqrt(_MAX_PIXELS / (scan.width * scan.height)), _MAX_SIDE / max(scan.size), 1)
    size = math.ceil(scan.width * scale), math.ceil(scan.height * scale)
    page = straighten(np.asarray(scan.convert("L").resize(size, Resampling.LANCZOS)))
    layout = find_layout(page.image)
    found = [word for line in layout.lines for word in _words_in(line, layout.page, layout.vertical_rules)]
    return Page([Word(text, box, _shown_at(box, page, size)) for text, box in found], is_scanned=True)


def _words_in(line: Corners, page: Pixels, rules: Pixels) -> Iterator[tuple[str, Box]]:
    width, height = line_size(line)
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
