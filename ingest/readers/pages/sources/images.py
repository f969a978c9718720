"""Opens the pages of a PNG, JPEG or TIFF file."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from ingest.readers.pages.sources import limits
from ingest.readers.processes.child import Refused

_FORMATS = ["PNG", "JPEG", "TIFF"]
# The bit of a TIFF's NewSubfileType that marks a smaller copy of another page.
_THUMBNAIL = 1
# The orientations that swap width and height.
_SIDEWAYS = (5, 6, 7, 8)
# Our own limit is lower, and its message names the page.
Image.MAX_IMAGE_PIXELS = None


class ImageFile:
    """A `PagedFile` whose pages all need OCR."""

    def __init__(self, content: bytes) -> None:
        with _refusing_if_damaged():
            self._image = Image.open(io.BytesIO(content), formats=_FORMATS)
            # The further frames of a PNG or a JPEG are an animation, a preview or a depth map.
            self._frames = list(_tiff_pages(self._image)) if self._image.format == "TIFF" else [0]
        self.page_count = len(self._frames)

    def _seek(self, number: int) -> tuple[int, int]:
        """Go to a page, and return its size. Refuse one that is too large."""
        self._image.seek(self._frames[number - 1])
        # Checked twice, because reading a PNG's orientation decodes it.
        limits.check_pixels(self._image.size, number)
        with _refusing_if_damaged():
            size = _shown_size(self._image)
        limits.check_pixels(size, number)
        return size

    def read_text_layer(self, number: int) -> None:
        self._seek(number)

    def scan(self, number: int) -> Image.Image:
        return self._load(number, "L")

    def render(self, number: int, longer_side: int) -> Image.Image:
        page = self._load(number, "RGB")
        page.thumbnail((longer_side, longer_side))
        return page

    def _load(self, number: int, mode: str) -> Image.Image:
        size = self._seek(number)
        with _refusing_if_damaged():
            page = _on_white_paper(ImageOps.exif_transpose(self._image)).convert(mode)
        return page.resize(size, Image.Resampling.BICUBIC)


@contextmanager
def _refusing_if_damaged() -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise Refused("The image is damaged, or is no PNG, JPEG or TIFF. Save it in one of these formats.") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError) as error:
        raise Refused(f"The image is cut short or damaged: {str(error).rstrip('.')}.") from None


def _tiff_pages(image: Image.Image) -> Iterator[int]:
    """Yield the indexes of the frames that are pages."""
    for frame in range(getattr(image, "n_frames", 1)):
        image.seek(frame)
        if frame == 0 or not image.getexif().get(Tag.NewSubfileType, 0) & _THUMBNAIL:
            yield frame


def _shown_size(image: Image.Image) -> tuple[int, int]:
    """Return the size after turning, and with square pixels: a fax has half as many dots down the page as across."""
    # For a TIFF, Pillow's own size may or may not be the one after turning.
    tags = image.getexif()
    width, height = (tags[Tag.ImageWidth], tags[Tag.ImageLength]) if image.format == "TIFF" else image.size
    across, down = map(float, image.info.get("dpi", (1, 1)))
    if 0 < across < 5 * down and down < 5 * across:
        width, height = round(width * max(down / across, 1)), round(height * max(across / down, 1))
    return (height, width) if tags.get(Tag.Orientation) in _SIDEWAYS else (width, height)


def _on_white_paper(image: Image.Image) -> Image.Image:
    """Return the image with eight bits for each channel, and without transparency."""
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion turns every value above 255 white.
        levels = image.convert("F")
        brightest = cast(float, levels.getextrema()[1]) or 1
        return levels.point(lambda level: level * (255 / brightest)).convert("L")
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image
