"""A script that reads a workbook file and writes its sheets to standard output as a pickle.

calamine allocates the whole rectangle that a sheet's cells span, and aborts the process if that fails. A file of two
kilobytes can cause this, so calamine runs in its own process, with limited memory. To start quickly, this script
imports nothing from Lineloop.
"""

import pickle
import resource
import sys
from contextlib import suppress
from typing import Any

from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

# Exit statuses. Python itself uses 1 and 2.
EXIT_TOO_LARGE, EXIT_ENCRYPTED = 3, 4
# The memory that a cell takes in calamine, with room for a growing vector and for its text.
_BYTES_PER_CELL = 48
# This much text counts as one more cell.
_CHARACTERS_PER_CELL = 8


def read_sheets(path: str, max_cells: int) -> list[dict[str, Any]]:
    """Read every worksheet's non-empty rows. Raises MemoryError if there are more than `max_cells` cells."""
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


def main(path: str, max_cells: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # This fails on macOS, which has no such limit, or if a lower limit is already set.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (max_cells * _BYTES_PER_CELL,) * 2)
    try:
        pickle.dump(read_sheets(path, max_cells), sys.stdout.buffer)
    except MemoryError:
        sys.exit(EXIT_TOO_LARGE)
    except PasswordError:
        sys.exit(EXIT_ENCRYPTED)
    except BaseException as error:  # A Rust panic does not derive from Exception.
        # calamine has no error type for its own size limits.
        sys.exit(EXIT_TOO_LARGE if "limit exceeded" in str(error) else str(error) or type(error).__name__)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
