"""What the child process does with a PDF or an image file. `child` has the functions that start that process."""

import io
from typing import TYPE_CHECKING, Protocol

from ingest.readers.pages.sources import limits
from ingest.readers.pages.words import Page

if TYPE_CHECKING:
    from PIL.Image import Image


class PagedFile(Protocol):
    """A PDF or an image file. Its pages are counted from 1."""

    page_count: int

    def read_text_layer(self, number: int) -> Page | None:
        """Return a page's words, or None if it needs OCR."""

    def scan(self, number: int) -> "Image":
        """Return a page as a viewer shows it, in shades of grey and at a resolution that suits OCR."""

    def render(self, number: int, longer_side: int) -> "Image":
        """Return a page as a viewer shows it, in colour, with at most so many pixels on its longer side."""


def read_text_layers(content: bytes, is_pdf: bool) -> list[Page | None]:
    """Check the file against the limits, and return its pages, with None for each one that needs OCR."""
    file, pages, word_count = _open(content, is_pdf), list[Page | None](), 0
    limits.check_page_count(file.page_count)
    for number in range(1, file.page_count + 1):
        pages.append(page := file.read_text_layer(number))
        word_count += len(page.words) if page else 0
        limits.check_word_count(word_count)
        limits.check_scanned_page_count(pages.count(None))
    return pages


def read_scans(content: bytes, is_pdf: bool, pages: list[Page | None]) -> list[Page]:
    """Fill in the pages that `read_text_layers` has left to OCR."""
    from ingest.readers.pages.sources.ocr.page import read_scan

    file = _open(content, is_pdf)
    complete = [page or read_scan(file.scan(number)) for number, page in enumerate(pages, 1)]
    limits.check_word_count(sum(len(page.words) for page in complete))
    # A page with nothing but a logo does not make a scan of a PDF.
    return [Page([]) if is_pdf and not page.words else page for page in complete]


def count_pages(content: bytes, is_pdf: bool) -> int:
    return _open(content, is_pdf).page_count


def render_page(content: bytes, is_pdf: bool, number: int, longer_side: int) -> bytes | None:
    """Return a page as a PNG image, or None if the file has no such page."""
    file, png = _open(content, is_pdf), io.BytesIO()
    if not 1 <= number <= file.page_count:
        return None
    file.render(number, longer_side).save(png, "PNG", compress_level=1, icc_profile=None)
    return png.getvalue()


def _open(content: bytes, is_pdf: bool) -> PagedFile:
    # Imported late, because the start of the process is most of the time that a short file takes.
    if is_pdf:
        from ingest.readers.pages.sources.pdfs import PdfFile

        return PdfFile(content)
    from ingest.readers.pages.sources.images import ImageFile

    return ImageFile(content)
