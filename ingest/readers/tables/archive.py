"""Guards the ZIP archive of a workbook, since a few kilobytes can unpack to more XML elements than fit in memory."""

import zipfile
from functools import cached_property
from typing import IO, Any

from ingest.readers.invoices.xml import refuse_entities
from ingest.readers.reading import MAX_UNPACKED_BYTES, too_many_elements_error

# A sheet of numbers has about one element per 18 bytes.
_MAX_ELEMENTS = MAX_UNPACKED_BYTES // 16
_MAX_HELD_ELEMENTS = 500_000
_CHUNK_BYTES = 256 * 1024


class CheckedArchive(zipfile.ZipFile):
    """A ZIP file that checks each member's XML before it is parsed.

    Use `read` for members that are kept in memory whole, and `open` for those that are streamed.
    """

    @cached_property
    def _checked(self) -> set[str]:
        return set()

    def read(self, name: Any, pwd: bytes | None = None) -> bytes:
        xml = super().read(name)
        if _count_elements(xml) > _MAX_HELD_ELEMENTS:
            raise too_many_elements_error()
        return xml

    def open(self, name: Any, *arguments: Any, **options: Any) -> IO[bytes]:
        if name not in self._checked:
            with super().open(name) as member:
                _check_stream(member.read(MAX_UNPACKED_BYTES))
            self._checked.add(name)
        return super().open(name)


def _count_elements(xml: bytes) -> int:
    return xml.count(b"<") - xml.count(b"</")


def _check_stream(xml: bytes) -> None:
    """Refuse streamed XML that has too many elements, in total or in memory at once.

    The streaming parser frees elements only at the end of a row or a shared string, so count the elements in chunks
    that have neither.
    """
    refuse_entities(xml)
    chunks = (xml[start : start + _CHUNK_BYTES] for start in range(0, len(xml), _CHUNK_BYTES))
    held = sum(_count_elements(chunk) for chunk in chunks if b"row>" not in chunk and b"si>" not in chunk)
    if held > _MAX_HELD_ELEMENTS or _count_elements(xml) > _MAX_ELEMENTS:
        raise too_many_elements_error()
