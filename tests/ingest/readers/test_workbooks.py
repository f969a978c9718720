"""XLSX workbooks."""

import io
import re
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal as D

import openpyxl
import pytest
import xlsxwriter

from ingest.readers.tables import workbook, xlsx
from tests.ingest.readers.support import read, refusal

COLUMNS = {"sku": {}, "price": {"type": "number"}}
HEADER = ["SKU", "Price"]


def book(change=None, **tables):
    made, saved = openpyxl.Workbook(), io.BytesIO()
    made.remove(made.active)
    for name, rows in tables.items():
        sheet = made.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if change:
        change(made)
    made.save(saved)
    return saved.getvalue()


def edited(content, pattern, replacement, part="sheet1.xml"):
    """Return the workbook with its sheet XML as another program would have written it."""
    saved = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            xml = old.read(name)
            if name.endswith(part):
                xml, count = re.subn(pattern, replacement, xml, count=1)
                assert count
            new.writestr(name, xml)
    return saved.getvalue()


def repacked(content, change):
    """Rewrite the parts. `change` gets each name and XML, and returns new XML or None to drop the part."""
    saved = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(saved, "w") as new:
        for name in old.namelist():
            if xml := change(name, old.read(name)):
                new.writestr(name, xml)
    return saved.getvalue()


def by_xlsxwriter(*values, layout="General", **options):
    """Build a workbook whose prices are these values. A pair is a formula and its result."""
    saved = io.BytesIO()
    with xlsxwriter.Workbook(saved, options) as made:
        sheet, style = made.add_worksheet("Data"), made.add_format({"num_format": layout})
        sheet.write_row(0, 0, HEADER)
        for row, value in enumerate(values, 1):
            first, *result = value if isinstance(value, tuple) else [value]
            sheet.write(row, 0, "A")
            sheet.write(row, 1, first, style, *result)
    return saved.getvalue()


def with_price(cell):
    return edited(by_xlsxwriter(1), rb'<c r="B2".*?</c>', cell)


def test_cells_are_read_as_the_spreadsheet_shows_them():
    def pad(made):
        made["Data"]["B4"].number_format = "00000"

    header = [None, "sku", "ean", "price", "day", "at", "sold", "note"]
    row = [None, 7, 4006381333931, 1.5, date(2026, 3, 4), datetime(2026, 3, 4, 23, 30), True]
    content = edited(book(pad, Data=[["Prices"], [], header, row]), rb"<v>1.5</v>", b"<v>0.30000000000000004</v>")
    reading = read(content)
    assert reading.items == [
        {
            "sku": "00007",
            "ean": 4006381333931,
            "price": D("0.3"),
            "day": "2026-03-04",
            "at": "2026-03-04T23:30:00",
            "sold": True,
            "note": None,
        }
    ]
    assert (reading.format, reading.metadata) == ("xlsx", {"headerRow": 3, "sheet": "Data", "sourceRows": [[4, 4]]})
    columns = {"sku": {"type": "number"}, "ean": {}, "price": {"type": "number"}, "at": {"type": "date"}}
    assert read(content, "de_DE", columns=columns).items == [
        {"sku": 7, "ean": "4006381333931", "price": D("0.3"), "at": "2026-03-04"}
    ]


@pytest.mark.parametrize(
    ("layout", "value", "text"),
    [("0.00", 1.1, "1.10"), ('#,##0.00 "€"', 1.125, "1.125"), ("0.00%", 0.5, "0.5"), ("0.00", 4711, "4711")],
)
def test_a_fraction_keeps_the_zeros_of_its_format_and_is_never_rounded_to_it(layout, value, text):
    def show(made):
        made["Data"]["A2"].number_format = layout

    assert read(book(show, Data=[HEADER, [value, 1]]), columns=COLUMNS).column("sku") == [text]


@pytest.mark.parametrize(("cell", "cause"), [("#DIV/0!", "#DIV/0!"), ("=1+1", "no result yet")])
def test_a_formula_without_a_value_is_never_an_empty_cell(cell, cause):
    content = book(Data=[HEADER, ["A", 1], ["B", cell]])
    assert re.match(f"Row 3, column 'Price' .*{cause}", refusal(content, columns=COLUMNS))
    reading = read(content)
    assert reading.column("Price") == [1, None]
    assert cause in reading.warnings[0]


def test_a_formula_is_read_as_its_saved_result():
    content = edited(book(Data=[HEADER, ["A", "=1+1"]]), rb"</f><v ?/>|</f><v></v>", b"</f><v>2</v>")
    assert read(content, columns=COLUMNS).column("price") == [2]


@pytest.mark.parametrize(
    "cell",
    [b'<c s="0" r="B2"><f>1+1</f></c>', b"<c><f>1+1</f><v/></c>", b'<c r="B2" t="str"><f>"a"</f></c>'],
)
def test_a_formula_without_a_result_is_found_in_a_file_from_xlsxwriter(cell):
    content = edited(book(Data=[HEADER, ["A", 1]]), rb'<c r="B2".*?</c>', cell)
    assert "no result yet" in refusal(content, columns=COLUMNS)


def test_a_formula_may_give_empty_text():
    content = edited(book(Data=[HEADER, ["A", 1]]), rb'<c r="B2".*?</c>', b'<c r="B2" t="str"><f>""</f><v></v></c>')
    assert read(content, columns=COLUMNS).items == [{"sku": "A", "price": None}]


def test_no_cell_or_row_is_lost_for_being_out_of_order():
    content = book(Data=[HEADER, ["A", 1], ["B", 2]])
    assert read(edited(content, rb'(<c r="A2".*?</c>)(<c r="B2".*?</c>)', rb"\2\1")).column("Price") == [1, 2]
    assert "row 2 follows row 3" in refusal(edited(content, rb'(<row r="2".*?</row>)(<row.*?</row>)', rb"\2\1"))


@pytest.mark.parametrize("options", [{}, {"constant_memory": True}, {"date_1904": True}], ids=str)
def test_a_long_sheet_of_every_kind_of_cell_is_read_whole(options):
    saved = io.BytesIO()
    with xlsxwriter.Workbook(saved, options) as made:
        sheet, bold = made.add_worksheet(), made.add_format({"bold": True})
        day, clock, hours = (made.add_format({"num_format": each}) for each in (14, "hh:mm", "[h]:mm"))
        sheet.write_row(0, 0, ["name", "note", "price", "day", "clock", "hours", "sold"])
        for row in range(1, 1501):
            sheet.write_rich_string(row, 0, "No. ", bold, str(row))
            sheet.write_row(row, 1, ["a\r\nb_x0041_", -row / 4])
            sheet.write_datetime(row, 3, date(2026, 1, 1) + timedelta(row), day)
            sheet.write_datetime(row, 4, time(9, 30), clock)
            sheet.write_number(row, 5, 0.25, hours)
            sheet.write_boolean(row, 6, False)
    same = {"note": "a\nb_x0041_", "clock": "09:30:00", "hours": "6:00:00", "sold": False}
    assert read(saved.getvalue()).items == [
        {"name": f"No. {row}", "price": D(-row) / 4, "day": str(date(2026, 1, 1) + timedelta(row)), **same}
        for row in range(1, 1501)
    ]


def test_rows_outside_the_stated_size_are_read():
    content = edited(book(Data=[HEADER, ["A", 1], ["B", 2]]), rb'ref="A1:B3"', b'ref="A1"')
    assert read(content).column("Price") == [1, 2]


def test_several_visible_sheets_with_the_columns_are_refused_until_one_is_named():
    def hide(made):
        made["Old"].sheet_state = "hidden"
        made.active = 1

    content = book(
        hide,
        Old=[HEADER, ["old", 1]],
        Notes=[["Read me"]],
        Empty=[],
        May=[HEADER, ["may", 1]],
        June=[HEADER, ["june", 1]],
    )
    for columns in (COLUMNS, None):
        assert "'May', 'June' have the same columns" in refusal(content, columns=columns)
    assert [read(content, sheet=sheet).column("SKU") for sheet in ("old", 4)] == [["old"], ["june"]]
    assert "'May', 'June'" in refusal(content, sheet="July")


def test_the_one_sheet_with_the_columns_and_rows_is_read():
    content = book(Form=[HEADER], Rates=[["code", "rate"], ["A", 19]], May=[HEADER, ["may", 1]])
    assert read(content, columns=COLUMNS).column("sku") == ["may"]
    assert read(content).warnings == ["Only the sheet 'Rates' was read, and not 'Form', 'May'. `sheet` chooses one."]


def test_a_covered_cell_is_empty_whatever_it_holds():
    content = book(Data=[[*HEADER, "Note"], ["A", 1, "x"], ["B", 99, "y"], ["C", 2]])
    merged = b'</sheetData><mergeCells><mergeCell ref="B2:C3"/></mergeCells>'
    reading = read(edited(content, b"</sheetData>", merged))
    assert (reading.column("Price"), reading.column("Note")) == ([1, None, 2], [None] * 3)


@pytest.mark.parametrize(
    ("layout", "stored", "value"),
    [
        ("00000;@", 1234, "01234"), ("[$-407]00000", 1234, "01234"), ("[Blue]00000_)", 0, "00000"),
        ('"A-"00000', 1234, "A-01234"), ('"INV-"0', 5, "INV-5"), ("000\\-00\\-0000", 123456789, "123-45-6789"),
        ("[<=99999]00000;00000\\-0000", 1234, "01234"), ("[<=99999]00000;00000\\-0000", 12345678, "01234-5678"),
        ("00-00", 123456, "1234-56"), ("000", 12345, 12345), ("00000", -12, -12), ('00 "pcs"', 5, 5),
        ("#,##0", 1234, 1234), ("# ##0", 1234, 1234), ("[$€-407]00", 5, 5), ("00%", 1, 1), ("00.00", 5, 5),
    ],
)  # fmt: skip
def test_a_format_may_make_a_code_of_a_whole_number(layout, stored, value):
    assert read(by_xlsxwriter(stored, layout=layout)).column("Price") == [value]


def test_a_code_of_more_digits_than_a_spreadsheet_keeps_is_unreadable():
    assert "rounded away" in refusal(book(Data=[HEADER, [123456789012345000, 1]]), columns=COLUMNS)


def test_cells_merged_across_rows_give_a_warning():
    content = book(lambda made: made["Data"].merge_cells("B2:B3"), Data=[HEADER, ["A", 1], ["B"]])
    assert "B2:B3" in read(content).warnings[0]


def test_a_bad_workbook_is_refused_with_its_cause(monkeypatch):
    content, archive = book(Data=[HEADER, ["A", 1]]), io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("a.csv", "a,b")
    assert "cut short" in refusal(content[:-200])
    assert "'a.csv'" in refusal(archive.getvalue())
    assert "entities" in refusal(edited(content, rb"<worksheet", b'<!DOCTYPE a [<!ENTITY x "y">]><worksheet'))
    assert "Unpacked" in refusal(edited(content, rb'<row r="2".*?</row>', b'<row r="2000000000"/>'))
    assert "no visible sheet with data" in refusal(book(Data=[]))
    assert "encrypted" in refusal(b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"))
    assert "damaged" in refusal(b"\xd0\xcf\x11\xe0" + bytes(99))
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 100_000)
    assert "Unpacked" in refusal(edited(content, rb"<sheetData>", b"<sheetData>" + b" " * 100_000))


def test_a_summary_of_uncalculated_formulas_is_not_mistaken_for_the_table():
    summary = [["Total", "=SUM(Data!B2:B3)"], ["Lines", "=COUNT(Data!B2:B3)"]]
    assert read(book(Summary=summary, Data=[HEADER, ["A", 1], ["B", 2]])).metadata["sheet"] == "Data"


def test_escaped_characters_are_read():
    text = b"a_x000D__x000A_b_x0009_c_x005F_x0009_d_x000d_e_x00FC__xD83D__xDE00__xD800_"
    cell = b'<c r="B2" t="inlineStr"><is><t>%s</t></is></c>' % text
    assert read(with_price(cell)).column("Price") == ["a\nb\tc_x0009_d\neü\N{GRINNING FACE}\ufffd"]


def strict(name, xml):
    return re.sub(rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006", rb"purl.oclc.org/ooxml/\1", xml)


def prefixed(name, xml):
    is_main = re.search(rb'xmlns="[^"]*/spreadsheetml/', xml)
    return re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x=") if is_main else xml


def unnumbered(name, xml):
    return re.sub(rb' r="\w+"', b"", xml)


@pytest.mark.parametrize("change", [strict, prefixed, unnumbered])
def test_a_workbook_reads_the_same_however_its_xml_is_spelled(change):
    content = repacked(by_xlsxwriter(date(2026, 3, 4), "soon", layout=14, date_1904=True), change)
    assert read(content).column("Price") == ["2026-03-04", "soon"]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        (b't="d"><v>2026-03-04</v>', "2026-03-04"),
        (b't="d"><v>2026-03-04T23:59:59.99999979</v>', "2026-03-05"),
        (b't="d"><v>09:29:59.99999999999787</v>', "09:30:00"),
        (b't="d"><v>PT36H0M0.000S</v>', "36:00:00"),
        (b't="inlineStr"><v>free</v>', "free"),
        (b"><is><t>free</t></is>", "free"),
    ],
)
def test_the_rarer_kinds_of_cell_are_read(cell, value):
    assert read(with_price(b"<c %b</c>" % cell)).column("Price") == [value]


@pytest.mark.parametrize(
    ("layout", "stored", "value"),
    [
        ("#,##0.00 USD", 1234.5, D("1234.50")),
        ("CHF 0.00", -7, -7),
        ("0 days", 30, 30),
        ('"#"yyyy-mm-dd hh:mm:ss.000', 46085.5, "2026-03-04T12:00:00"),
        (31, 46085, "2026-03-04"),
        ("[h]:mm", 1.5, "36:00:00"),
        ("[h]:mm", -0.26, "-6:14:24"),
        (14, -3, None),
    ],
)
def test_the_format_tells_an_amount_from_a_date_and_a_duration(layout, stored, value):
    assert read(by_xlsxwriter(stored, layout=layout)).column("Price") == [value]


def test_a_placeholder_zero_is_not_read_as_a_result():
    assert re.match("Row 3, .*no result yet", refusal(by_xlsxwriter(0, "=2*3"), columns=COLUMNS))
    assert read(by_xlsxwriter(("=1-1", 0), ("=2*3", 6))).column("Price") == [0, 6]
    calculated = edited(by_xlsxwriter("=1-1"), b' fullCalcOnLoad="1"', b"", part="workbook.xml")
    assert read(calculated).column("Price") == [0]


@pytest.mark.parametrize(
    "cell",
    [
        b'<c t="s"><v>-1</v></c>',
        b'<c t="s"><v>99</v></c>',
        b'<c t="x"><v>1</v></c>',
        b'<c s="-1"><v>1</v></c>',
        b"<c><v>1,5</v></c>",
        b'<c r="B2"><v>1</v></c><c r="B2"><v>2</v></c>',
    ],
)
def test_a_damaged_cell_is_named(cell):
    assert "the cell B2 of 'Data'" in refusal(with_price(cell))


def test_a_cell_stays_in_the_row_that_it_names():
    assert "B7 is in row 2" in refusal(with_price(b'<c r="B7"><v>1</v></c>'))
    content = edited(book(Data=[HEADER, [], ["A", 1]]), b'(<row r="2".*?)?<row r="3"', b"<row")
    assert read(content).metadata["sourceRows"] == [[3, 3]]


def test_no_other_sheet_is_read_in_place_of_a_lost_one():
    content = book(May=[HEADER, ["may", 1]], June=[HEADER, ["june", 1]])
    assert "sheet1.xml" in refusal(repacked(content, lambda name, xml: None if "sheet1" in name else xml))
    assert "'June'" in refusal(edited(content, b'r:id="rId1"', b'r:id="rId2"', part="workbook.xml"))


def test_a_shared_text_counts_towards_the_size_each_time_it_is_used(monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_UNPACKED_BYTES", 1_000_000)
    assert len(read(by_xlsxwriter(*["x" * 30_000] * 10), sheet=1).items) == 10
    assert "Unpacked" in refusal(by_xlsxwriter(*["x" * 30_000] * 40), sheet=1)


@pytest.mark.timeout(60)
def test_an_endless_attribute_or_format_does_not_hold_up_the_reading():
    content = edited(by_xlsxwriter(2, layout="0.000"), b'"0.000"', b'"%b"' % (b"[" * 500_000), part="styles.xml")
    assert read(edited(content, b"<row ", b'<row a="%b" ' % (b"x" * 40_000_000)), sheet=1).column("Price") == [2]
