"""Reads the cells of an XLSX workbook as a spreadsheet shows them.

openpyxl's own reader is not used, because it is several times slower and refuses Strict Open XML. Both it and calamine
also return a formula that was never calculated as an empty cell, or as 0.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from string import ascii_letters
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser
from zipfile import ZipFile

from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.utils import column_index_from_string, range_boundaries
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH
from openpyxl.xml.constants import ARC_ROOT_RELS
from openpyxl.xml.functions import fromstring

from ingest.readers.reading import MAX_UNPACKED_BYTES, too_large_error
from ingest.readers.tables.grid import CELL_BYTES, UNCALCULATED, BrokenCell, Merge, Row, clean_text, column_letter
from ingest.readers.tables.number_formats import normalise_iso_time, read_number_formats
from ingest.readers.tables.workbook_base import Sheet

_LAST_ROW, _LAST_COLUMN = 1_048_576, 16_384
_CHUNK_BYTES = 32 * 1024
_MAX_CHUNK_BYTES = 256 * _CHUNK_BYTES
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")

# openpyxl warns about a damaged list of parts, but such a file is refused anyway.
warnings.filterwarnings("ignore", module="openpyxl")


class Tags:
    """The element names in the workbook's own namespace, which is different in Strict Open XML."""

    def __init__(self, root: str) -> None:
        self.row, self.value, self.formula, self.inline, self.shared, self.text, self.run, self.merged = (
            root.removesuffix("workbook") + name for name in ("row", "v", "f", "is", "si", "t", "r", "mergeCell")
        )


class XlsxBook:
    """A `Book` that streams the sheets of an XLSX archive."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive, self._size = archive, 0
        if not (path := self._find_part(get_dependents(archive, ARC_ROOT_RELS), "officeDocument")):
            raise ValueError("its list of sheets is missing")
        workbook = fromstring(archive.read(path))
        parts = get_dependents(archive, get_rels_path(path))  # type: ignore[no-untyped-call]
        self._tags = Tags(workbook.tag)
        self.sheets = _sheets(workbook, parts)
        self._needs_recalculation = _is_set(workbook, "calcPr", "fullCalcOnLoad")
        self.currencies: dict[Sheet, set[str]] = defaultdict(set)
        self._has_results: dict[Sheet, bool] = {}
        styles, shared = self._find_part(parts, "styles"), self._find_part(parts, "sharedStrings")
        epoch = MAC_EPOCH if _is_set(workbook, "workbookPr", "date1904") else WINDOWS_EPOCH
        self._number_formats = read_number_formats(archive.read(styles) if styles else None, epoch)
        self._shared_strings = (
            list(map(self._text, self._stream(shared, self._tags.shared, TreeBuilder()))) if shared else []
        )

    def _find_part(self, parts: Any, kind: str) -> str | None:
        """Return the path of the part of this kind, or None. Some programs list a part without writing it."""
        path = next((part.target for part in parts if part.Type.endswith(f"/{kind}")), None)
        return path if path in self._archive.namelist() else None

    def rows(self, sheet: Sheet, merges: list[Merge]) -> Iterator[Row]:
        """Yield the non-empty rows. Then add the merged ranges, which come after the rows in the file, to `merges`."""
        number = 0
        for row in self._stream(sheet.key, self._tags.row, rest := TreeBuilder()):
            above, number = number, int(float(row.get("r") or _row_of_first_cell(row) or number + 1))
            if number <= above:
                raise ValueError(f"row {number} follows row {above}")
            cells = self._cells(row, number, sheet)
            self._size += CELL_BYTES * len(cells)
            if self._size > MAX_UNPACKED_BYTES or number > _LAST_ROW:
                raise too_large_error()
            if cells:
                yield Row(number, cells)
        merges += (_parse_merge(each.attrib["ref"]) for each in rest.close().iter(self._tags.merged))

    def _stream(self, path: str, tag: str, tree: TreeBuilder) -> Iterator[Element]:
        """Yield the elements with this tag as they are completed, and remove them from the tree.

        This is faster than `iterparse`, which would stop at every element.
        """
        top, parser, size = tree.start("top", {}), XMLParser(target=tree), _CHUNK_BYTES
        with self._archive.open(path) as xml:
            while chunk := xml.read(size):
                parser.feed(chunk)
                # Grow the chunks, because expat before 2.6 parses an unfinished tag from its start again with each
                # chunk.
                size = min(2 * size, _MAX_CHUNK_BYTES)
                # Shared strings are children of the root. Rows are children of the root's latest child.
                for parent in (each for root in top for each in (root, *root[-1:])):
                    if len(parent) > 1 and parent[-1].tag == tag:
                        finished, parent[:], size = parent[:-1], parent[-1:], _CHUNK_BYTES
                        yield from (each for each in finished if each.tag == tag)
        parser.close()
        yield from top.iter(tag)

    def _cells(self, row: Element, number: int, sheet: Sheet) -> list[Any]:
        cells: list[Any] = []
        column, digits = 0, str(number)
        for cell in row:
            name = cell.get("r")
            try:
                column = column_index_from_string(name.removesuffix(digits)) if name else column + 1
            except ValueError:
                raise ValueError(f"the cell {name} is in row {number} of {sheet.title!r}") from None
            try:
                if (value := self._value(cell, sheet)) != "":
                    if column > len(cells):
                        cells += [""] * (column - len(cells))
                    elif cells[column - 1] != "":
                        raise ValueError("it is there twice")
                    cells[column - 1] = value
            except (ValueError, LookupError, ArithmeticError):
                raise ValueError(
                    f"the cell {column_letter(column - 1)}{number} of {sheet.title!r} cannot be read"
                ) from None
        return cells

    def _value(self, cell: Element, sheet: Sheet) -> Any:
        kind, stored = cell.get("t", "n"), cell.findtext(self._tags.value)
        if (kind == "inlineStr" or not stored) and (inline := cell.find(self._tags.inline)) is not None:
            return self._text(inline)
        if not stored:
            is_calculated = cell.find(self._tags.formula) is None or (kind == "str" and stored is not None)
            return "" if is_calculated else UNCALCULATED
        match kind:
            case "n" if stored == "0" and self._is_placeholder(cell, sheet):
                return UNCALCULATED
            case "n":
                if (number_format := self._number_formats[cell.get("s") or "0"]).currency:
                    self.currencies[sheet].add(number_format.currency)
                return number_format.apply(stored)
            case "s" if (index := int(stored)) >= 0:
                # A shared string is stored once in the file, but the payload has a copy for each cell.
                self._size += len(text := self._shared_strings[index])
                return text
            case "str" | "inlineStr":
                return _unescape(stored)
            case "b":
                return bool(int(stored))
            case "d":
                return normalise_iso_time(stored)
            case "e":
                return BrokenCell.from_formula_error(stored)
        raise ValueError(kind)

    def _is_placeholder(self, zero: Element, sheet: Sheet) -> bool:
        """Return whether a formula's result of 0 is only a placeholder.

        XlsxWriter, and therefore pandas, saves 0 for every formula and asks the spreadsheet to recalculate on opening.
        """
        if not self._needs_recalculation or zero.find(self._tags.formula) is None:
            return False
        if sheet not in self._has_results:
            cells = (cell for row in self._stream(sheet.key, self._tags.row, TreeBuilder()) for cell in row)
            results = (cell.findtext(self._tags.value) for cell in cells if cell.find(self._tags.formula) is not None)
            self._has_results[sheet] = any(result and result != "0" for result in results)
        return not self._has_results[sheet]

    def _text(self, string: Element) -> str:
        """Return the text of a string element, which is plain or split into formatted runs.

        Phonetic hints are ignored.
        """
        text, runs = self._tags.text, string.findall(self._tags.run)
        return _unescape(string.findtext(text, "") + ("".join(run.findtext(text, "") for run in runs) if runs else ""))


def _sheets(workbook: Any, parts: Any) -> list[Sheet]:
    """List the workbook's sheets, other than chart sheets."""
    sheets: dict[str, Sheet] = {}
    by_id = {part.id: part for part in parts}
    for element in workbook.iterfind("{*}sheets/{*}sheet"):
        title = element.get("name", "")
        # The macro modules of an old workbook have an empty id.
        if id := next((value for name, value in element.items() if name.endswith("}id")), None):
            if id not in by_id or (part := by_id[id]).target in sheets:
                raise ValueError(f"the sheet {title!r} has no cells of its own")
            if not part.Type.endswith("/chartsheet"):
                sheets[part.target] = Sheet(title, element.get("state", "visible") == "visible", part.target)
    return list(sheets.values())


def _parse_merge(name: str) -> Merge:
    left, top, right, bottom = range_boundaries(name)
    # A range of whole columns has no row numbers, and a range of whole rows has no column letters.
    return Merge(top or 1, (left or 1) - 1, bottom or _LAST_ROW, (right or _LAST_COLUMN) - 1)


def _row_of_first_cell(row: Element) -> str:
    return row[0].get("r", "").lstrip(ascii_letters) if len(row) else ""


def _is_set(workbook: Any, tag: str, flag: str) -> bool:
    return any(each.get(flag) in ("1", "true") for each in workbook.iterfind(f"{{*}}{tag}"))


def _unescape(text: str) -> str:
    """Decode escapes such as `_x00FC_`, and clean the text. An escape is a UTF-16 code unit, so an emoji takes two."""
    if "_x" in text:
        text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
        text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return clean_text(text)
