"""Opens the pages of a PNG, JPEG or TIFF file."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ingest.readers.pages.sources import limits
from ingest.readers.processes.child import Refused

_FORMATS = ["PNG", "JPEG", "TIFF"]
# The bit of a TIFF's NewSubfileType that marks a smaller copy of another page.
_THUMBNAIL = 1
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

    def read_text_layer(self, number: int) -> None:
        self._seek(number)

    def scan(self, number: int) -> Image.Image:
        return self._load(number, "L")

    def render(self, number: int, longer_side: int) -> Image.Image:
        page = self._load(number, "RGB")
        page.thumbnail((longer_side, longer_side))
        return page

    def _seek(self, number: int) -> None:
        """Go to a page and check its size, without decoding it."""
        self._image.seek(self._frames[number - 1])
        limits.check_pixels(self._image.size, number)
        limits.check_pixels(_size_with_square_pixels(self._image), number)

    def _load(self, number: int, mode: str) -> Image.Image:
        self._seek(number)
        with _refusing_if_damaged():
            size = _size_with_square_pixels(self._image)
            page = _on_white_paper(ImageOps.exif_transpose(self._image)).convert(mode)
        # Turning the page may have swapped its sides.
        if (page.width > page.height) != (self._image.width > self._image.height):
            size = size[::-1]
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
        if frame == 0 or not image.getexif().get(ExifTags.Base.NewSubfileType, 0) & _THUMBNAIL:
            yield frame


def _size_with_square_pixels(image: Image.Image) -> tuple[int, int]:
    """Return the size that undoes unequal resolutions. A fax has half as many dots down the page as across it."""
    across, down = map(float, image.info.get("dpi", (1, 1)))
    stretch = across / down if across > 0 and down > 0 else 1
    if not 1 / 5 < stretch < 5:
        return image.size
    return round(image.width * max(1 / stretch, 1)), round(image.height * max(stretch, 1))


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
