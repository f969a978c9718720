"""The raw form of a PDF or a scan: pages of words, each with its position."""

from collections.abc import Iterable
from typing import NamedTuple


class Box(NamedTuple):
    """A rectangle, measured from the page's top left corner."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, boxes: Iterable["Box"]) -> "Box":
        """Return the smallest box that contains all of these."""
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def center_x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def center_y(self) -> float:
        return (self.top + self.bottom) / 2

    def horizontal_overlap(self, other: "Box") -> float:
        """Return the width that the boxes share. If it is negative, it is the gap between them."""
        return min(self.right, other.right) - max(self.left, other.left)


class Word(NamedTuple):
    """Text without spaces, and where it stands."""

    text: str
    # On the page after it was turned upright and straightened, in the page's own unit. The height is that of the line
    # of text, whatever the letters.
    box: Box
    # On the page as a viewer shows it, in fractions of its width and height.
    shown_at: Box


class Page(NamedTuple):
    """One page of a document. Its words are in no particular order."""

    words: list[Word]
    # Whether the words come from OCR, and so may be misread.
    is_scanned: bool = False
