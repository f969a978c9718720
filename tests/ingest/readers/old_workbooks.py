"""Writes one table in the formats for which the tests have no library: XLS, XLSB, ODS, XML Spreadsheet 2003, HTML.

A cell is text, a number, `Formatted`, `ERROR`, or None for an empty one.
"""

import io
import zipfile
from html import escape
from struct import pack
from typing import NamedTuple


class Formatted(NamedTuple):
    number: float
    code: str
    shown: str


ERROR = object()


def _cells(rows):
    return [(r, c, cell) for r, row in enumerate(rows) for c, cell in enumerate(row) if cell is not None]


def _codes(sheets):
    used = {cell.code for rows in sheets.values() for *_, cell in _cells(rows) if isinstance(cell, Formatted)}
    return ["General", *sorted(used)]


def _styled(cell, codes):
    return (cell.number, codes.index(cell.code)) if isinstance(cell, Formatted) else (cell, 0)


def _zipped(parts):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return saved.getvalue()


def container(stream, name="Workbook"):
    """Build an OLE file with one stream: a header, one sector each for the sector table and directory, the data."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF
    stream = stream.ljust(max(4096, -(-len(stream) // 512) * 512), b"\0")
    chain = [0xFFFFFFFD, end, *range(3, len(stream) // 512 + 2), end]

    def entry(title, kind, child, start, size):
        encoded = f"{title}\0".encode("utf-16-le")
        return pack("<64sHBB3I36xIQ", encoded, len(encoded), kind, 1, free, free, child, start, size)

    header = pack(
        "<8s16x5H6x9I", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", 62, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, end, 0, end, 0
    )
    directory = entry("Root Entry", 5, 1, end, 0) + entry(name, 2, free, 2, len(stream))
    table = pack(f"<{len(chain)}I", *chain).ljust(512, b"\xff")
    return (header + bytes(4)).ljust(512, b"\xff") + table + directory.ljust(512, b"\0") + stream


def xls(sheets, hidden=(), merges=()):
    """Build the workbook. `merges` are (top, left, bottom, right), from 0."""
    codes = _codes(sheets)

    def record(kind, data=b""):
        return pack("<HH", kind, len(data)) + data

    def text(value, length="H"):
        encoded = value.encode("utf-16-le")
        return pack(f"<{length}B", len(encoded) // 2, 1) + encoded

    def part(kind, records):
        return record(0x809, pack("<HH12x", 0x600, kind)) + b"".join(records) + record(0x0A)

    def cell_record(row, column, cell):
        value, style = _styled(cell, codes)
        place = pack("<3H", row, column, style)
        if value is ERROR:
            return record(0x205, place + b"\x2a\1")
        return (
            record(0x204, place + text(value)) if isinstance(value, str) else record(0x203, place + pack("<d", value))
        )

    merged = [record(0xE5, pack("<5H", 1, top, bottom, left, right)) for top, left, bottom, right in merges]
    parts = [part(0x10, [*(cell_record(*each) for each in _cells(rows)), *merged]) for rows in sheets.values()]

    def head(offset):
        records = [record(0x42, pack("<H", 1200))]
        records += [record(0x41E, pack("<H", 164 + index) + text(code)) for index, code in enumerate(codes)]
        records += [record(0xE0, pack("<HH16x", 0, 164 + index)) for index in range(len(codes))]
        for title, content in zip(sheets, parts, strict=True):
            records.append(record(0x85, pack("<IBB", offset, title in hidden, 0) + text(title, "B")))
            offset += len(content)
        return part(5, records)

    return container(head(len(head(0))) + b"".join(parts))


def xlsb(sheets, hidden=(), merges=()):
    codes = _codes(sheets)

    def integer(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + integer(number >> 7)

    def record(kind, data=b""):
        return integer(kind) + integer(len(data)) + data

    def text(value):
        encoded = value.encode("utf-16-le")
        return pack("<I", len(encoded) // 2) + encoded

    def sheet(rows):
        records, current = [record(129), record(148, bytes(16)), record(145)], None
        for row, column, cell in _cells(rows):
            if row != current:
                records.append(record(0, pack("<I13x", current := row)))
            value, style = _styled(cell, codes)
            kind, data = (
                (3, b"\x2a")
                if value is ERROR
                else (6, text(value))
                if isinstance(value, str)
                else (5, pack("<d", value))
            )
            records.append(record(kind, pack("<II", column, style) + data))
        merged = [record(176, pack("<4I", top, bottom, left, right)) for top, left, bottom, right in merges]
        return b"".join(
            [*records, record(146), record(177, pack("<I", len(merges))), *merged, record(178), record(130)]
        )

    def relations(*targets):
        kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
        each = (
            f'<Relationship Id="r{n}" Type="{kinds}/{kind}" Target="{to}"/>' for n, (kind, to) in enumerate(targets)
        )
        return f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{"".join(each)}</Relationships>'

    count = pack("<I", len(codes))
    styles = [
        record(278),
        record(615, count),
        *(record(44, pack("<H", 164 + n) + text(code)) for n, code in enumerate(codes)),
    ]
    styles += [record(616), record(626, pack("<I", 1)), record(47, bytes(16)), record(627), record(617, count)]
    styles += [*(record(47, pack("<HH12x", 0, 164 + n)) for n in range(len(codes))), record(618), record(279)]
    titles = [
        record(156, pack("<II", title in hidden, n + 1) + text(f"r{n}") + text(title)) for n, title in enumerate(sheets)
    ]
    paths = [f"worksheets/sheet{n}.bin" for n in range(len(sheets))]
    return _zipped(
        {
            "_rels/.rels": relations(("officeDocument", "xl/workbook.bin")),
            "xl/workbook.bin": b"".join(
                [record(131), record(143), *titles, record(144), record(157, bytes(26)), record(132)]
            ),
            "xl/_rels/workbook.bin.rels": relations(*(("worksheet", path) for path in paths), ("styles", "styles.bin")),
            "xl/styles.bin": b"".join(styles),
            **{f"xl/{path}": sheet(rows) for path, rows in zip(paths, sheets.values(), strict=True)},
        }
    )


def ods_of(tables):
    """Build an ODS file from the XML of its tables."""
    prefixes = ("office", "table", "text", "style")
    namespaces = " ".join(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in prefixes)
    content = (
        f"<office:document-content {namespaces}><office:automatic-styles>"
        '<style:style style:name="hidden" style:family="table"><style:table-properties table:display="false"/>'
        "</style:style></office:automatic-styles>"
        f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return _zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def ods(sheets, hidden=(), merges=()):
    spans = {(top, left): (bottom - top + 1, right - left + 1) for top, left, bottom, right in merges}

    def cell_xml(place, cell):
        start = '<table:table-cell table:number-rows-spanned="{}" table:number-columns-spanned="{}"'
        start = start.format(*spans.get(place, (1, 1)))
        if cell is None:
            return f"{start}/>"
        if cell is ERROR:
            about, shown = 'table:formula="of:=NA()" office:value-type="string" office:string-value=""', "#N/A"
        elif isinstance(cell, str):
            about, shown = 'office:value-type="string"', escape(cell)
        else:
            number, _, shown = cell if isinstance(cell, Formatted) else (cell, "", cell)
            about = f'office:value-type="float" office:value="{number}"'
        return f"{start} {about}><text:p>{shown}</text:p></table:table-cell>"

    def table(title, rows):
        cells = ("".join(cell_xml((r, c), cell) for c, cell in enumerate(row or [None])) for r, row in enumerate(rows))
        style = ' table:style-name="hidden"' if title in hidden else ""
        body = "".join(f"<table:table-row>{each}</table:table-row>" for each in cells)
        return f'<table:table table:name="{title}"{style}>{body}</table:table>'

    return ods_of("".join(table(*each) for each in sheets.items()))


def xml_2003_of(body):
    namespace = "urn:schemas-microsoft-com:office:spreadsheet"
    start = f'<?xml version="1.0"?><?mso-application progid="Excel.Sheet"?><Workbook xmlns="{namespace}"'
    return f'{start} xmlns:ss="{namespace}">{body}</Workbook>'.encode()


def xml_2003(sheets, hidden=(), merges=()):
    codes = _codes(sheets)
    downs = {(top, left): bottom - top for top, left, bottom, _ in merges}

    def cell_xml(row, column, cell):
        value, style = _styled(cell, codes)
        kind, text = ("Error", "#N/A") if value is ERROR else ("String" if isinstance(value, str) else "Number", value)
        about = f'ss:Index="{column + 1}" ss:StyleID="s{style}" ss:MergeDown="{downs.get((row, column), 0)}"'
        return f'<Cell {about}><Data ss:Type="{kind}">{escape(str(text))}</Data></Cell>'

    def sheet(title, rows):
        cells = ("".join(cell_xml(r, c, cell) for _, c, cell in _cells([row])) for r, row in enumerate(rows))
        options = "<WorksheetOptions><Visible>SheetHidden</Visible></WorksheetOptions>" if title in hidden else ""
        body = "".join(f"<Row>{each}</Row>" for each in cells)
        return f'<Worksheet ss:Name="{title}"><Table>{body}</Table>{options}</Worksheet>'

    styles = (f'<Style ss:ID="s{n}"><NumberFormat ss:Format="{escape(code)}"/></Style>' for n, code in enumerate(codes))
    return xml_2003_of(f"<Styles>{''.join(styles)}</Styles>" + "".join(sheet(*each) for each in sheets.items()))


def html(rows):
    cells = ("".join(f"<td>{escape(str(cell))}</td>" for cell in row) for row in rows)
    return f"<html><body><table>{''.join(f'<tr>{each}</tr>' for each in cells)}</table></body></html>".encode()
