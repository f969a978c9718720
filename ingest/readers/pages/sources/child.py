"""Reads and renders the pages of a PDF or an image file, each time in a new child process.

pdfium is not thread-safe, OCR takes a gigabyte, and both can crash on a bad file. So the service's own processes load
neither. All of these functions raise UnreadableDocument.
"""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from common.values.codec import shorten
from common.values.limits import MEGABYTE
from ingest.readers.pages.words import Page
from ingest.readers.processes.parent import Caps, ChildFailed, ChildOutOfMemory, ChildTimedOut, call_in_child
from ingest.readers.reading import UnreadableDocument
from ingest.readers.signatures import FileType, detect_file_type

Check = Callable[[], None]

_CAPS = Caps(1024 * MEGABYTE, seconds=120)
# This caps the address space, of which the libraries reserve far more than they use.
_OCR_BYTES = 3072 * MEGABYTE
_OCR_SECONDS_PER_PAGE = 60


def _never_stop() -> None:
    pass


def read_pages(content: bytes) -> list[Page]:
    """Return the words of each page. The service uses `ingest.pages.pages_of`, which saves them and queues for OCR."""
    return read_scans(content, read_text_layers(content))


def read_text_layers(content: bytes, check: Check = _never_stop) -> list[Page | None]:
    """Return the pages, with None for each one that needs OCR. Refuse a file that `read_scans` could not finish.

    `check` is called twice a second, and stops the reading if it raises.
    """
    pages = _call("read_text_layers", content, check=check)
    if None in pages and not (find_spec("rapidocr") and find_spec("onnxruntime")):
        raise UnreadableDocument(
            f"Page {pages.index(None) + 1} is a scan, or has no text that can be read without OCR. OCR is not"
            " installed: install Lineloop with its extra, as `lineloop[ocr]`."
        )
    return pages


def read_scans(content: bytes, pages: list[Page | None], check: Check = _never_stop) -> list[Page]:
    """Fill in the pages that `read_text_layers` has left to OCR."""
    if None not in pages:
        return [page for page in pages if page]
    caps = Caps(_OCR_BYTES, _CAPS.seconds + _OCR_SECONDS_PER_PAGE * pages.count(None))
    return _call("read_scans", content, pages, caps=caps, check=check)


def count_pages(content: bytes) -> int:
    return _call("count_pages", content)


def render_page(content: bytes, number: int, longer_side: int) -> bytes:
    """Return a page, counted from 1, as a PNG image. `Word.shown_at` refers to the page as it is shown there."""
    if png := _call("render_page", content, number, longer_side):
        return png
    raise UnreadableDocument(f"The file has no page {number}.")


def _call(function: str, content: bytes, *arguments: Any, caps: Caps = _CAPS, check: Check = _never_stop) -> Any:
    """Call a function of the module `files`."""
    name, is_pdf = f"ingest.readers.pages.sources.files:{function}", detect_file_type(content) is FileType.PDF
    try:
        return call_in_child(name, content, is_pdf, *arguments, caps=caps, check=check)
    except ChildTimedOut:
        message = f"Reading the pages took over {caps.seconds // 60} minutes. Split the file."
    except ChildOutOfMemory:
        message = f"Reading the pages needs more than {caps.bytes // MEGABYTE:,} MB of memory. Split the file."
    except ChildFailed as failure:
        cause = shorten(str(failure), 200).rstrip(".")
        message = f"Reading the pages failed: {cause}. The file may be damaged, or the machine short of memory."
    raise UnreadableDocument(message)
