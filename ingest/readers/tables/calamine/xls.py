"""Finds the number formats and formula errors of an XLS workbook. The [MS-XLS] specification describes the records."""

import io
from collections.abc import Iterator
from struct import unpack_from

import olefile

from ingest.readers.reading import UnreadableDocument, encrypted_workbook_error
from ingest.readers.tables.calamine.book import CellDetail, formula_error
from ingest.readers.tables.number_formats import number_formats_by_style

_BOF, _EOF, _FILE_PASS, _BOUND_SHEET, _FORMAT, _XF = 0x809, 0x0A, 0x2F, 0x85, 0x41E, 0xE0
_NUMBER, _RK, _MUL_RK, _FORMULA, _BOOL_ERR = 0x203, 0x27E, 0xBD, 0x06, 0x205
_EXCEL_97 = 0x600
# A formula result that ends in these bytes is not a number. Its first byte then gives its type.
_NOT_A_NUMBER, _ERROR_RESULT = b"\xff\xff", 2


class XlsDetails:
    """The `Details` of an XLS workbook."""

    def __init__(self, content: bytes) -> None:
        self._stream = _workbook_stream(content)
        self._offsets: list[int] = []
        codes, format_ids = {}, list[int]()
        is_unicode = unpack_from("<H", self._stream, 4)[0] == _EXCEL_97
        for kind, data in self._records(0):
            if kind == _FILE_PASS:
                raise encrypted_workbook_error()
            if kind == _BOUND_SHEET:
                self._offsets += unpack_from("<I", data)
            elif kind == _FORMAT:
                codes[unpack_from("<H", data)[0]] = _format_code(data, is_unicode)
            elif kind == _XF:
                format_ids += unpack_from("<H", data, 2)
        self._number_formats = number_formats_by_style(format_ids, codes)

    def for_sheet(self, position: int) -> Iterator[CellDetail]:
        for kind, data in self._records(self._offsets[position]):
            if kind not in (_NUMBER, _RK, _MUL_RK, _FORMULA, _BOOL_ERR):
                continue
            row, column = unpack_from("<HH", data)
            if kind == _BOOL_ERR:
                if data[7]:
                    yield CellDetail(row + 1, column, formula_error(data[6]))
            elif kind == _FORMULA and data[12:14] == _NOT_A_NUMBER:
                if data[6] == _ERROR_RESULT:
                    yield CellDetail(row + 1, column, formula_error(data[8]))
            else:
                # A MulRk record has a style and a value, six bytes together, for each of several cells.
                for index in range((len(data) - 6) // 6 if kind == _MUL_RK else 1):
                    [style] = unpack_from("<H", data, 4 + 6 * index)
                    if style < len(self._number_formats):
                        yield CellDetail(row + 1, column + index, self._number_formats[style])

    def _records(self, offset: int) -> Iterator[tuple[int, bytes]]:
        """Yield the type and data of each record in the substream at this offset, skipping embedded charts."""
        depth = 0
        while offset + 4 <= len(self._stream):
            kind, size = unpack_from("<HH", self._stream, offset)
            depth += (kind == _BOF) - (kind == _EOF)
            if depth == 0:
                return
            if depth == 1:
                yield kind, self._stream[offset + 4 : offset + 4 + size]
            offset += 4 + size
        raise ValueError("a sheet has no end")


def _workbook_stream(content: bytes) -> bytes:
    """Extract the workbook's stream from its OLE container."""
    # An encrypted XLSX file is also an OLE container, with a stream of this name.
    if "EncryptedPackage".encode("utf-16-le") in content:
        raise encrypted_workbook_error()
    with olefile.OleFileIO(io.BytesIO(content)) as container:
        for name in ("Workbook", "Book"):
            if container.exists(name):
                # olefile would follow a circular chain of sectors up to the size that the file claims.
                if container.get_size(name) > len(content):
                    raise ValueError("it is shorter than its declared size")
                return container.openstream(name).read()
    raise UnreadableDocument("The file is an old Office document, but not an XLS workbook.")


def _format_code(record: bytes, is_unicode: bool) -> str:
    """Read the format string from a Format record."""
    if not is_unicode:
        return record[3 : 3 + record[2]].decode("latin-1")
    length, is_wide = unpack_from("<H?", record, 2)
    return record[5:].decode("utf-16-le" if is_wide else "latin-1", "replace")[:length]
