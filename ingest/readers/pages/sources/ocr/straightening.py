"""Turns a scanned page upright, and takes out its skew."""

import math
from statistics import fmean

import cv2
import numpy as np

from ingest.readers.pages.sources.ocr.models import Corners, Pixels, find_lines, ink_of, read_line

# A small copy is enough to tell which way the lines run, unless the print is so small that few are found.
_PREVIEW_PIXELS, _LARGE_PREVIEW_PIXELS = 500_000, 1_200_000
_ENOUGH_LINES = 15
_SAMPLE_LINES = 6
# In degrees, around the direction of the lines. A tenth of a degree is an eighth of a line's height across a page.
_FINE_ANGLES = sorted(np.arange(-20, 21) / 10, key=abs)
_MAX_INK_SAMPLE = 100_000


class Straightened:
    """A page that is rotated so that its text runs from left to right."""

    def __init__(self, page: Pixels, degrees: float) -> None:
        height, width = page.shape
        self._matrix = cv2.getRotationMatrix2D((0, 0), degrees, 1)
        corners = self.from_original(np.array([[0, 0], [width - 1, 0], [width - 1, height - 1], [0, height - 1]]))
        self._matrix[:, 2] = -corners.min(axis=0)
        size = np.ptp(corners, axis=0).round().astype(int) + 1
        paper = float(np.median(page[::8, ::8]))
        self.image = cv2.warpAffine(page, self._matrix, size.tolist(), flags=cv2.INTER_CUBIC, borderValue=(paper,))

    def from_original(self, points: Corners) -> Corners:
        return points @ self._matrix[:, :2].T + self._matrix[:, 2]

    def to_original(self, points: Corners) -> Corners:
        return (points - self._matrix[:, 2]) @ self._matrix[:, :2]


def straighten(page: Pixels) -> Straightened:
    lines = find_lines(page, min(_PREVIEW_PIXELS, page.size))
    if len(lines) < _ENOUGH_LINES and page.size > _PREVIEW_PIXELS:
        lines = find_lines(page, min(_LARGE_PREVIEW_PIXELS, page.size))
    lines.sort(key=lambda line: -abs(_long_side(line)))
    if not lines:
        return Straightened(page, 0)
    degrees = _sharpest_angle(page, lines, _main_direction(lines))
    turned = Straightened(page, degrees)
    samples = [_sample(turned, line) for line in lines[:_SAMPLE_LINES]]
    is_upside_down = _legibility([sample[::-1, ::-1] for sample in samples]) > _legibility(samples)
    return Straightened(page, degrees + 180) if is_upside_down else turned


def _long_side(line: Corners) -> complex:
    """Return a line's longer side as a vector."""
    return max(complex(*(line[1] - line[0])), complex(*(line[2] - line[1])), key=abs)


def _main_direction(lines: list[Corners]) -> float:
    """Return the angle at which most of the text runs, clockwise, from -45 to 135 degrees."""
    sides = np.array([_long_side(line) for line in lines])
    angles = (np.angle(sides, deg=True) + 45) % 180 - 45
    # The median, with each line weighted by its length.
    order = angles.argsort()
    lengths = np.abs(sides)[order].cumsum()
    return float(angles[order][lengths.searchsorted(lengths[-1] / 2)])


def _sharpest_angle(page: Pixels, lines: list[Corners], rough_degrees: float) -> float:
    """Refine an angle. At the right one, the ink of the text piles up in the fewest rows."""
    in_lines = np.zeros_like(page)
    for line in lines:
        cv2.fillConvexPoly(in_lines, line.astype(np.int32), (255,))
    ys, xs = np.nonzero(ink_of(page) & in_lines)
    if not len(xs):
        return rough_degrees
    step = len(xs) // _MAX_INK_SAMPLE + 1
    # Without the jitter, the grid of pixels would favour right angles.
    xs, ys = np.array([xs[::step], ys[::step]]) + np.random.default_rng(0).random((2, len(xs[::step])))

    def sharpness(degrees: float) -> float:
        rows = ys * math.cos(math.radians(degrees)) - xs * math.sin(math.radians(degrees))
        return float(np.square(np.bincount((rows - rows.min()).astype(int))).sum())

    return max((round(round(rough_degrees, 1) + float(change), 1) for change in _FINE_ANGLES), key=sharpness)


def _sample(page: Straightened, line: Corners) -> Pixels:
    """Cut out the start of a line."""
    left, top, width, height = cv2.boundingRect(page.from_original(line).clip(0).astype(np.int32))
    return page.image[top : top + height, left : left + min(width, 10 * height)]


def _legibility(samples: list[Pixels]) -> float:
    """Score how well the lines can be read. Upside down, the model finds fewer characters and is less sure of them."""
    characters = [character for sample in samples if sample.size for character in read_line(sample)]
    return fmean(each.confidence for each in characters) ** 4 * len(characters) if characters else 0
