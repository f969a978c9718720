"""Reads the sheets of a workbook file. Call this in a child process only.

calamine allocates the whole rectangle that a sheet's cells span, and aborts the process if that fails. A file of two
kilobytes can cause this, so calamine runs in its own process, with limited memory.
"""

from typing import Any

from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

# This much text counts as one more cell.
_CHARACTERS_PER_CELL = 8


def read_sheets(path: str, max_cells: int) -> list[dict[str, Any]] | None:
    """Read every worksheet's non-empty rows, or return None if the workbook is encrypted.

    Raises MemoryError if there are more than `max_cells` cells.
    """
    try:
        return _read_sheets(path, max_cells)
    except PasswordError:
        return None
    except BaseException as error:  # A Rust panic does not derive from Exception.
        # calamine has no error type for its own size limits.
        if "limit exceeded" in str(error):
            raise MemoryError from None
        raise


def _read_sheets(path: str, max_cells: int) -> list[dict[str, Any]]:
    sheets, cells = [], 0
    workbook = CalamineWorkbook.from_path(path)
    for position, metadata in enumerate(workbook.sheets_metadata):
        if metadata.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet = workbook.get_sheet_by_index(position)
        last_row, last_column = sheet.end or (0, 0)
        cells += (last_row + 1) * (last_column + 1)
        if cells > max_cells:
            raise MemoryError
        numbered = enumerate(sheet.to_python(skip_empty_area=False), 1)
        rows = {number: row for number, row in numbered if row.count("") < len(row)}
        # A repeated string is stored once in the file, but the payload has a copy for each cell.
        cells += sum(len(cell) for row in rows.values() for cell in row if type(cell) is str) // _CHARACTERS_PER_CELL
        if cells > max_cells:
            raise MemoryError
        sheets.append(
            {
                "title": metadata.name,
                "position": position,
                "is_visible": metadata.visible == SheetVisibleEnum.Visible,
                "rows": rows,
                "merges": sheet.merged_cell_ranges or [],
            }
        )
    return sheets
