"""Finds the lines of text, and the rules of tables, on a straightened page."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ingest.readers.pages.sources.ocr.models import Corners, Pixels, find_lines, ink_of
from ingest.readers.pages.words import Box

# About 125 dpi on A4. The lines are then read at the page's full resolution.
_FINDING_PIXELS = 1_500_000
_MAX_ENLARGEMENT = 2


class Layout(NamedTuple):
    lines: list[Corners]
    # The page without its horizontal rules, which the model would take for accents.
    page: Pixels
    # An image in which only the vertical rules are light.
    vertical_rules: Pixels


def find_layout(page: Pixels) -> Layout:
    lines = find_lines(page, min(_FINDING_PIXELS, _MAX_ENLARGEMENT * page.size))
    # Text up a margin is left out, as it is from a text layer.
    lines = [line for line in lines if line_size(line)[1] < 3 * line_size(line)[0]]
    if not lines:
        return Layout([], page, np.zeros_like(page))
    line_height = int(np.median([line_size(line)[1] for line in lines]))
    vertical = _rules(page, (line_height * 5 // 4, 1), (1, line_height // 3))
    page = cv2.add(page, _rules(page, (1, line_height * 3), (line_height // 4, 1)))
    missed = _missed_characters(cv2.add(page, vertical), lines, line_height)
    return Layout(_join_touching([*lines, *missed]), page, vertical)


def line_size(line: Corners) -> tuple[int, int]:
    return max(round(math.dist(line[0], line[1])), 1), max(round(math.dist(line[0], line[3])), 1)


def _missed_characters(page: Pixels, lines: list[Corners], line_height: int) -> Iterator[Corners]:
    """Yield a line for each blot of a digit's size in a row of text. The model often misses a quantity of one digit."""
    boxes = np.array([[*line.min(axis=0), *line.max(axis=0)] for line in lines])
    lefts, tops, rights, bottoms = boxes.T
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(ink_of(page))[2]:
        if not (0.35 * line_height < height < 0.9 * line_height and width < height):
            continue
        x, y = left + width / 2, top + height / 2
        is_found = (lefts < x) & (x < rights) & (tops < y) & (y < bottoms)
        if not is_found.any() and (abs((tops + bottoms) / 2 - y) < line_height / 5).any():
            across, down = width / 2 + line_height / 8, line_height / 2
            yield np.array([(x, y)] * 4, np.float32) + np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (across, down)


def _join_touching(lines: list[Corners]) -> list[Corners]:
    """Join the lines that touch within a row. Otherwise each would be read with a piece of the other's letters."""
    boxes = [Box(*line.min(axis=0).tolist(), *line.max(axis=0).tolist()) for line in lines]
    joined: list[tuple[Box, Corners]] = []
    for box, line in sorted(zip(boxes, lines, strict=True), key=lambda each: -each[0].width):
        for index, (wider_box, wider) in enumerate(joined):
            is_in_row = abs(box.center_y - wider_box.center_y) < box.height / 3 and box.height < 1.3 * wider_box.height
            if is_in_row and box.horizontal_overlap(wider_box) > 0:
                joined[index] = Box.around([box, wider_box]), _extend(wider, box)
                break
        else:
            joined.append((box, line))
    return [line for _, line in joined]


def _extend(line: Corners, box: Box) -> Corners:
    """Make a line longer, so that it spans the box too."""
    before, after = max(line[0, 0] - box.left, 0), max(box.right - line[1, 0], 0)
    return line + np.array([[-before, 0], [after, 0], [after, 0], [-before, 0]], np.float32)


def _rules(page: Pixels, min_length: tuple[int, int], max_thickness: tuple[int, int]) -> Pixels:
    """Return an image in which only long, thin, dark strokes are light. Both measures are in rows and columns."""
    # A kernel with an even side would shift the image.
    along, across = (np.ones((rows | 1, columns | 1), np.uint8) for rows, columns in (min_length, max_thickness))
    return cv2.morphologyEx(cv2.morphologyEx(page, cv2.MORPH_CLOSE, along), cv2.MORPH_BLACKHAT, across)
