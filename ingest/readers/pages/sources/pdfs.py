"""Opens the pages of a PDF. pdfium is not thread-safe, so call this in a child process only."""

import math
from contextlib import closing

import pypdfium2
from PIL.Image import Image
from pypdfium2 import raw

from ingest.readers.pages.sources import limits
from ingest.readers.pages.sources.visible_text import read_visible_words
from ingest.readers.pages.words import Page
from ingest.readers.processes.child import Refused

# An A4 page at 300 dpi.
_SCAN_PIXELS = 8_700_000


class PdfFile:
    """A `PagedFile` whose pages need OCR unless their text layer has what they show."""

    def __init__(self, content: bytes) -> None:
        try:
            self._pdf = pypdfium2.PdfDocument(content)
        except pypdfium2.PdfiumError as error:
            if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
                raise Refused("The PDF is encrypted. Save it without a password.") from None
            raise Refused("The PDF is cut short or damaged, or has no pages.") from None
        # This draws the values of form fields that the file has no drawing for.
        self._pdf.init_forms()
        self.page_count = len(self._pdf)

    def read_text_layer(self, number: int) -> Page | None:
        with closing(self._load(number)) as page:
            words = read_visible_words(page)
        return None if words is None else Page(words)

    def scan(self, number: int) -> Image:
        with closing(self._load(number)) as page:
            return page.render(scale=math.sqrt(_SCAN_PIXELS / math.prod(page.get_size())), grayscale=True).to_pil()

    def render(self, number: int, longer_side: int) -> Image:
        with closing(self._load(number)) as page:
            return page.render(scale=longer_side / max(page.get_size())).to_pil()

    def _load(self, number: int) -> pypdfium2.PdfPage:
        """Load a page, with its form fields and annotations made part of its content."""
        try:
            page = self._pdf[number - 1]
            # Flattening would give a page the size of US Letter, if it inherits its own.
            box = page.get_bbox()
            page.set_mediabox(*box)
            page.set_cropbox(*box)
            if raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY) == raw.FLATTEN_SUCCESS:
                page.close()
                page = self._pdf[number - 1]
        except pypdfium2.PdfiumError:
            raise Refused(f"Page {number} of the PDF is damaged.") from None
        for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
            limits.check_pixels(image.get_px_size(), number)
        return page
