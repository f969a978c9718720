"""Turns a definition into boxes and arrows. The definition may have errors: what cannot be drawn is left out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any

from loops.contract.interfaces import Container
from loops.contract.node_type import NodeType
from loops.contract.registry import NODE_TYPES
from loops.drawing.captions import edge_caption, edge_text, node_caption
from loops.drawing.icons import icon
from loops.drawing.layers import Cell, Route, arrange
from loops.models import Version

NODE_WIDTH, NODE_HEIGHT = 196, 46
_PADDING = 16
_LABEL_HEIGHT, _LABEL_LENGTH, _LETTER_WIDTH = 20, 30, 7


@dataclass(frozen=True)
class Mark:
    """What to show on a node in addition to its definition, such as its status in a run."""

    status: str = ""
    # A few characters, such as a timing.
    note: str = ""
    url: str = ""
    # The tooltip.
    title: str = ""


@dataclass
class Box:
    """A node as drawn."""

    name: str
    type: str
    summary: str
    parent: str
    is_container: bool
    is_empty: bool
    cell: Cell
    mark: Mark = Mark()

    @property
    def icon(self) -> str:
        return icon(self.type)


@dataclass
class Arrow:
    """An edge as drawn."""

    # Its position among the definition's edges.
    index: int
    source: str
    target: str
    when: str
    text: str
    route: Route
    # True if the run skipped the node at either end.
    is_skipped: bool = False

    @property
    def label(self) -> str:
        return edge_caption(self.text, _LABEL_LENGTH)

    @property
    def path(self) -> str:
        """The SVG path of the line. It is straight within a row, and bends only between rows, clear of the boxes."""
        first, *between, last = self.route.cells
        parts = [f"M{first.centre} {first.y + first.height}"]
        for upper, lower in pairwise([first, *(cell for cell in between if cell.row_bottom > cell.y), last]):
            start, middle = upper.row_bottom, (upper.row_bottom + lower.y) // 2
            parts.append(f"V{start}C{upper.centre} {middle} {lower.centre} {middle} {lower.centre} {lower.y}")
        return "".join(parts)

    @property
    def head(self) -> str:
        """The SVG path of the arrowhead."""
        target = self.route.target
        if target is self.route.cells[-1]:
            return f"M{target.centre} {target.y}l-4 -7h8z"
        return f"M{target.centre} {target.y + target.height}l-4 7h8z"


@dataclass
class Drawing:
    """A laid-out graph, ready for its template."""

    width: int = 0
    height: int = 0
    # In reading order, each container before its body.
    boxes: list[Box] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)

    def marked(self, marks: Mapping[str, Mark]) -> "Drawing":
        """Return a copy with these marks, by node name."""
        skipped = {name for name, mark in marks.items() if mark.status == "skipped"}
        return replace(
            self,
            boxes=[replace(box, mark=marks.get(box.name, Mark())) for box in self.boxes],
            arrows=[
                replace(arrow, is_skipped=not skipped.isdisjoint((arrow.source, arrow.target))) for arrow in self.arrows
            ],
        )

    def move(self, right: int, down: int) -> None:
        waypoints = [cell for arrow in self.arrows for cell in arrow.route.cells[1:-1]]
        for cell in [*(box.cell for box in self.boxes), *waypoints]:
            cell.x, cell.y, cell.row_bottom = cell.x + right, cell.y + down, cell.row_bottom + down


def draw(definition: dict[str, Any], marks: Mapping[str, Mark] | None = None) -> Drawing:
    return _draw_level(definition, None).marked(marks or {})


def draw_version(version_id: int, marks: Mapping[str, Mark] | None = None) -> Drawing:
    """Draw a published version. Its layout is cached."""
    return _unmarked_version(version_id).marked(marks or {})


@lru_cache(maxsize=64)
def _unmarked_version(version_id: int) -> Drawing:
    return draw(Version.objects.select_related("pipeline").get(pk=version_id).definition())


def _draw_level(definition: dict[str, Any], parent: str | None) -> Drawing:
    """Lay out the top level, or the body of `parent`, with the bodies nested in it."""
    boxes, bodies = {}, {}
    for node in definition["nodes"]:
        if node.get("parent") == parent:
            bodies[node["name"]] = _draw_level(definition, node["name"])
            boxes[node["name"]] = _box(node, bodies[node["name"]])
    arrows = [
        _arrow(index, edge, boxes)
        for index, edge in enumerate(definition.get("edges") or ())
        if edge["from"] in boxes and edge["to"] in boxes
    ]
    level = Drawing(*arrange([box.cell for box in boxes.values()], [arrow.route for arrow in arrows]), [], arrows)
    for box in sorted(boxes.values(), key=lambda box: (box.cell.y, box.cell.x)):
        body = bodies[box.name]
        body.move(box.cell.centre - body.width // 2, box.cell.y + NODE_HEIGHT + _PADDING // 2)
        level.boxes += [box, *body.boxes]
        level.arrows += body.arrows
    return level


def _box(node: dict[str, Any], body: Drawing) -> Box:
    is_container = issubclass(NODE_TYPES.get(node["type"], NodeType), Container) or bool(body.boxes)
    cell = Cell(NODE_WIDTH, NODE_HEIGHT)
    if is_container:
        cell.width = max(body.width, NODE_WIDTH) + 2 * _PADDING
        cell.height += max(body.height, NODE_HEIGHT) + _PADDING * 3 // 2
    summary = node_caption(node)
    return Box(node["name"], node["type"], summary, node.get("parent") or "", is_container, not body.boxes, cell)


def _arrow(index: int, edge: dict[str, Any], boxes: dict[str, Box]) -> Arrow:
    text = edge_text(edge)
    label = Cell(len(edge_caption(text, _LABEL_LENGTH)) * _LETTER_WIDTH + 16, _LABEL_HEIGHT) if text else Cell()
    route = Route(boxes[edge["from"]].cell, boxes[edge["to"]].cell, label)
    return Arrow(index, edge["from"], edge["to"], edge.get("when") or "success", text, route)
