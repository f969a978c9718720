import re
from typing import Any, NamedTuple

from ingest.models import Document
from ingest.readers.reading import Notes, UnreadableDocument, listed
from ingest.readers.recognition import read_document
from ingest.readers.tables.options import TableOptions
from loops.engine.origins import unpack_rows
from stores.exporting import KEY
from stores.values.codec import as_text

_GUARDED_FORMULA = re.compile(r"^'(?=[-=+@])")


class Table(NamedTuple):
    # The cells under each header. An empty one is "".
    columns: dict[str, list[Any]]
    # Their numbers, as a spreadsheet shows them.
    rows: list[int]

    def header(self, name: str) -> str:
        for header in self.columns:
            if header.casefold() == name.strip().casefold():
                return header
        raise UnreadableDocument(
            f"There is no column {listed([name.strip()])}. The headers are {listed(self.columns)}."
        )

    def likely_key(self) -> str:
        return next((header for header in self.columns if header.casefold() == KEY), next(iter(self.columns)))


def read_import_table(content: bytes, locale: str | None, notes: Notes) -> Table:
    reading = read_document(content, Document(content=content).json, TableOptions(), locale, notes)
    if reading is None or reading.format not in ("csv", "xlsx"):
        raise UnreadableDocument("The file is no CSV or XLSX table.")
    if not (items := reading.payload["lineItems"]):
        raise UnreadableDocument("The table has no rows below its header.")
    columns = {header: ["" if item[header] is None else item[header] for item in items] for header in items[0]}
    return Table(columns, list(unpack_rows(reading.metadata["sourceRows"])))


def cell_text(cell: Any) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return _GUARDED_FORMULA.sub("", as_text(cell))
