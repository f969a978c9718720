"""Finds the number formats, formula errors and merged cells of an XLSB workbook. See the [MS-XLSB] specification."""

from collections.abc import Iterator
from struct import unpack_from
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from ingest.readers.invoices.xml import refuse_entities, refuse_huge_trees
from ingest.readers.reading import UnreadableDocument
from ingest.readers.tables.calamine.book import CellDetail, formula_error
from ingest.readers.tables.grid import CellBudget, Merge
from ingest.readers.tables.number_formats import number_formats_by_style

_ROW, _FORMAT, _XF, _SHEET, _MERGE, _BEGIN_CELL_XFS = 0, 44, 47, 156, 176, 617
_NUMBERS, _ERRORS = (2, 5, 9), (3, 11)
# Cell records that have no column number. The specification does not list them, and calamine skips them.
_SHORT_CELLS = range(13, 19)


class XlsbDetails:
    """The `Details` of an XLSB workbook."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive, self._budget = archive, CellBudget()
        relations = archive.read("xl/_rels/workbook.bin.rels")
        refuse_entities(relations)
        refuse_huge_trees(relations)
        targets = {each.get("Id"): each.get("Target", "") for each in fromstring(relations)}
        ids = [_text(data, 8) for kind, data in self._records("xl/workbook.bin") if kind == _SHEET]
        self._paths = [f"xl/{targets[id].removeprefix('/xl/')}" for id in ids if id]
        codes, format_ids = {}, list[int]()
        for kind, data in self._records("xl/styles.bin") if "xl/styles.bin" in archive.namelist() else ():
            if kind == _FORMAT:
                codes[unpack_from("<H", data)[0]] = _text(data, 2)
            elif kind == _BEGIN_CELL_XFS:
                # The XF records before this one belong to named styles, not to cells.
                format_ids.clear()
            elif kind == _XF:
                format_ids += unpack_from("<H", data, 2)
        self._number_formats = number_formats_by_style(format_ids, codes)

    def for_sheet(self, position: int) -> Iterator[CellDetail | Merge]:
        row = 0
        for kind, data in self._records(self._paths[position]):
            if kind == _ROW:
                row = unpack_from("<I", data)[0] + 1
            elif kind in _ERRORS:
                yield CellDetail(row, unpack_from("<I", data)[0], formula_error(data[8]))
            elif kind in _NUMBERS:
                column, style = unpack_from("<IH", data)
                if style < len(self._number_formats):
                    yield CellDetail(row, column, self._number_formats[style])
            elif kind == _MERGE:
                top, bottom, left, right = unpack_from("<4I", data)
                yield Merge(top + 1, left, bottom + 1, right)
            elif kind in _SHORT_CELLS:
                raise UnreadableDocument(
                    f"Row {row} has cells in a form that Excel never saves. Save the file as XLSX."
                )

    def _records(self, path: str) -> Iterator[tuple[int, bytes]]:
        """Yield the type and data of each record in a member of the archive."""
        part, offset = self._archive.read(path), 0
        while offset < len(part):
            self._budget.spend(1)
            kind, offset = _variable_integer(part, offset)
            size, offset = _variable_integer(part, offset)
            yield kind, part[offset : offset + size]
            offset += size


def _variable_integer(part: bytes, offset: int) -> tuple[int, int]:
    """Read an integer of up to four bytes with seven bits each. Return it and the next offset."""
    number = 0
    for index in range(4):
        byte = part[offset + index]
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            break
    return number, offset + index + 1


def _text(record: bytes, offset: int) -> str:
    [length] = unpack_from("<i", record, offset)
    return record[offset + 4 : offset + 4 + 2 * max(length, 0)].decode("utf-16-le", "replace")
