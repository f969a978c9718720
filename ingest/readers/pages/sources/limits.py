"""The limits on a PDF or a scan. A file is checked against them before any OCR starts."""

from ingest.readers.processes.child import Refused

MAX_PAGES = 200
MAX_SCANNED_PAGES = 50
MAX_MEGAPIXELS = 50
MAX_WORDS = 200_000


def check_page_count(count: int) -> None:
    if count > MAX_PAGES:
        raise Refused(f"The file has {count:,} pages, and the limit is {MAX_PAGES}. Split it.")


def check_scanned_page_count(count: int) -> None:
    if count > MAX_SCANNED_PAGES:
        raise Refused(f"The file has more than {MAX_SCANNED_PAGES} scanned pages, which is the limit. Split it.")


def check_pixels(size: tuple[int, int], page_number: int) -> None:
    width, height = size
    if width * height > MAX_MEGAPIXELS * 1_000_000:
        raise Refused(
            f"Page {page_number} has an image of {width:,} by {height:,} pixels, and the limit is {MAX_MEGAPIXELS}"
            " megapixels. Scan it at a lower resolution, such as 300 dpi."
        )


def check_word_count(count: int) -> None:
    if count > MAX_WORDS:
        raise Refused(f"The file has more than {MAX_WORDS:,} words, which is the limit. Split it.")
