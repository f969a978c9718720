"""The ZIP archive of a workbook. A few kilobytes of it can hold more XML elements than any memory."""

import zipfile
from functools import cached_property
from typing import IO, Any

from ingest.readers.invoices.xml import refuse_entities
from ingest.readers.reading import MAX_UNPACKED_BYTES, too_many_elements

# A sheet of numbers has an element in about 18 bytes.
_MAX_ELEMENTS = MAX_UNPACKED_BYTES // 16
_MAX_HELD_ELEMENTS = 500_000
_STRETCH_BYTES = 256 * 1024


class CheckedArchive(zipfile.ZipFile):
    """Checks each member that is parsed: `read` gives those that are kept whole, and `open` those that are streamed."""

    @cached_property
    def _checked(self) -> set[str]:
        return set()

    def read(self, name: Any, pwd: bytes | None = None) -> bytes:
        xml = super().read(name)
        if _elements(xml) > _MAX_HELD_ELEMENTS:
            raise too_many_elements()
        return xml

    def open(self, name: Any, *arguments: Any, **options: Any) -> IO[bytes]:
        if name not in self._checked:
            with super().open(name) as member:
                _check_stream(member.read(MAX_UNPACKED_BYTES))
            self._checked.add(name)
        return super().open(name)


def _elements(xml: bytes) -> int:
    return xml.count(b"<") - xml.count(b"</")


def _check_stream(xml: bytes) -> None:
    """A stream lets go of its elements only at the end of a row, or of a shared string."""
    refuse_entities(xml)
    stretches = (xml[start : start + _STRETCH_BYTES] for start in range(0, len(xml), _STRETCH_BYTES))
    held = sum(_elements(stretch) for stretch in stretches if b"row>" not in stretch and b"si>" not in stretch)
    if held > _MAX_HELD_ELEMENTS or _elements(xml) > _MAX_ELEMENTS:
        raise too_many_elements()
