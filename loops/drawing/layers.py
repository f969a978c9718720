"""A layered graph layout: places boxes in rows so that arrows point down, rarely cross, and pass through no box."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

_GAP_X, _GAP_Y = 24, 17
_SWEEPS = 4


@dataclass(eq=False)
class Cell:
    """A box, or the space reserved for an arrow in a row that it crosses. `x` and `y` are its top left corner."""

    width: int = 0
    height: int = 0
    x: int = 0
    y: int = 0
    row_bottom: int = 0
    above: list["Cell"] = field(default_factory=list)
    below: list["Cell"] = field(default_factory=list)

    @property
    def centre(self) -> int:
        return self.x + self.width // 2


@dataclass(eq=False)
class Route:
    """The course of an arrow, as the cells that it passes through."""

    source: Cell
    target: Cell
    label: Cell
    # From top to bottom, both ends included.
    cells: list[Cell] = field(default_factory=list)


def arrange(boxes: Sequence[Cell], routes: Sequence[Route]) -> tuple[int, int]:
    """Set the position of every cell, and return the total width and height."""
    if not boxes:
        return 0, 0
    rows = _fill_rows(boxes, routes)
    _reduce_crossings(rows)
    _align(rows)
    left, top = min(row[0].x for row in rows), 0
    for row in rows:
        bottom = top + max(cell.height for cell in row)
        for cell in row:
            cell.x, cell.y, cell.row_bottom = cell.x - left, top, bottom
        top = bottom + _GAP_Y
    return max(row[-1].x + row[-1].width for row in rows), top - _GAP_Y


def _depths(boxes: Sequence[Cell], routes: Sequence[Route]) -> dict[Cell, int]:
    """Return the length of the longest path to each box. A cycle, which a draft may have, is cut at its first box."""
    sources: dict[Cell, list[Cell]] = {box: [] for box in boxes}
    for route in routes:
        sources[route.target].append(route.source)
    depths: dict[Cell, int] = {}
    while sources:
        ready = [box for box, before in sources.items() if all(each in depths for each in before)]
        for box in ready or [next(iter(sources))]:
            depths[box] = 1 + max((depths.get(each, -1) for each in sources.pop(box)), default=-1)
    return depths


def _fill_rows(boxes: Sequence[Cell], routes: Sequence[Route]) -> list[list[Cell]]:
    """Assign the cells to rows. Boxes go in every other row, and the rows between them hold the labels."""
    depths = _depths(boxes, routes)
    rows: dict[int, list[Cell]] = defaultdict(list)
    for box in boxes:
        rows[2 * depths[box]].append(box)
    for route in routes:
        upper, lower = sorted((route.source, route.target), key=depths.__getitem__)
        between = range(2 * depths[upper] + 1, max(2 * depths[lower], 2 * depths[upper] + 2))
        waypoints = [route.label, *(Cell() for _ in between[1:])]
        for number, cell in zip(between, waypoints, strict=True):
            rows[number].append(cell)
        route.cells = [upper, *waypoints, lower]
        for first, second in pairwise(route.cells):
            first.below.append(second)
            second.above.append(first)
    return [rows[number] for number in sorted(rows)]


def _reduce_crossings(rows: list[list[Cell]]) -> None:
    """Sort each row by the mean position of each cell's neighbours. The first row keeps its order."""
    places = {cell: (index + 0.5) / len(row) for row in rows for index, cell in enumerate(row)}
    for downwards in (True, False, True):
        for row in rows[1:] if downwards else rows[:0:-1]:
            wanted = {c: fmean(places[n] for n in (c.above if downwards else c.below) or [c]) for c in row}
            row.sort(key=wanted.__getitem__)
            places.update((cell, (index + 0.5) / len(row)) for index, cell in enumerate(row))


def _align(rows: list[list[Cell]]) -> None:
    """Move the cells sideways to line up with their neighbours, sweeping down and up several times."""
    for downwards in (True, *(False, True) * _SWEEPS):
        for row in rows if downwards else reversed(rows):
            _spread(row, [fmean(n.centre for n in (c.above if downwards else c.below) or [c]) for c in row])


def _spread(row: list[Cell], centres: list[float]) -> None:
    """Place a row's cells as near to `centres` as possible, in order and without overlap.

    Neighbours that would collide are moved as one group.
    """
    offsets, offset = [], 0
    groups: list[list[float]] = []
    for cell, centre in zip(row, centres, strict=True):
        offsets.append(offset)
        groups.append([centre - cell.width // 2 - offset])
        offset += cell.width + _GAP_X
        while len(groups) > 1 and fmean(groups[-2]) > fmean(groups[-1]):
            groups[-2:] = [groups[-2] + groups[-1]]
    shifts = [shift for group in groups for shift in [round(fmean(group))] * len(group)]
    for cell, offset, shift in zip(row, offsets, shifts, strict=True):
        cell.x = offset + shift
