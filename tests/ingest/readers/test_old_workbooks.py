"""XLS, XLSB, ODS and XML Spreadsheet 2003 read as XLSX does."""

from decimal import Decimal as D

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.ingest.readers.old_workbooks import (
    ERROR,
    Formatted,
    container,
    ods,
    ods_of,
    xls,
    xlsb,
    xml_2003,
    xml_2003_of,
)
from tests.ingest.readers.support import read, refusal

COLUMNS = {"sku": {}, "price": {"type": "number"}}
HEADER = ["SKU", "Price"]
every_format = pytest.mark.parametrize("save", [xls, xlsb, ods, xml_2003])


@every_format
def test_cells_are_read_as_the_spreadsheet_shows_them(save):
    rows = [
        ["Price list"],
        [],
        [None, *HEADER],
        [None, Formatted(123, "00000", "00123"), 0.1 + 0.2],
        [None, Formatted(7, '"A-"000', "A-007"), Formatted(-1234.5, "#,##0.00", "-1,234.50")],
        [None, 4006381333931, 2],
        [None, " Müsli\u200b ", "1,50"],
        [None, Formatted(1.1, "0.00", "1.10"), None],
    ]
    reading = read(save({"Old": [HEADER, ["old", 1]], "Prices": rows}, hidden=["Old"]), columns=COLUMNS)
    assert reading.column("sku") == ["00123", "A-007", "4006381333931", "Müsli", "1.10"]
    assert list(map(str, reading.column("price"))) == ["0.3", "-1234.50", "2", "1.50", "None"]
    assert (reading.format, reading.warnings) == (save.__name__.replace("_", ""), [])
    assert reading.metadata == {"headerRow": 3, "sheet": "Prices", "sourceRows": [[4, 8]]}


@every_format
def test_a_formula_error_is_not_an_empty_cell(save):
    message = refusal(save({"Data": [HEADER, ["A", 1], [None, ERROR]]}), columns=COLUMNS)
    assert message == "Row 3, column 'Price' (price): its formula gives the error #N/A."


@every_format
def test_a_covered_cell_is_empty(save):
    reading = read(save({"Data": [HEADER, ["A", 1], ["B", 99]]}, merges=[(1, 1, 2, 1)]))
    assert (reading.column("Price"), reading.warnings) == (
        [1, None],
        ["The cells B2:B3 are merged. Only row 2 has their value."],
    )


@every_format
def test_the_rules_for_sheets_and_totals_apply(save):
    content = save({"May": [HEADER, ["A", 1]], "June": [HEADER, ["B", 2], ["Total", 9]]})
    assert "`sheet`" in refusal(content)
    assert "`footerRows: 1`" in refusal(content, sheet="June")
    assert read(content, sheet=2, footerRows=1).items == [{"SKU": "B", "Price": 2}]


@every_format
def test_half_a_workbook_is_refused(save):
    content = save({"Data": [HEADER, *[["A", 1]] * 300]})
    assert "cut short" in refusal(content[: len(content) // 2])


@every_format
@settings(max_examples=4)
@given(prices=st.lists(st.decimals(-(10**10), 10**10, places=4), min_size=20, max_size=40))
def test_a_decimal_of_up_to_15_digits_survives_being_a_float(save, prices):
    content = save({"Data": [HEADER, *(["A", float(price)] for price in prices)]})
    assert read(content, columns=COLUMNS).column("price") == prices


@pytest.mark.parametrize("save", [xls, xlsb, xml_2003])
def test_a_number_with_a_date_format_is_a_date(save):
    rows = [["sku", "at"], ["A", Formatted(46085, "dd.mm.yyyy", "")], ["B", Formatted(1.5, "[h]:mm", "")]]
    assert read(save({"Data": rows})).column("at") == ["2026-03-04", "36:00:00"]


def ods_row(*cells, repeats=1):
    return f'<table:table-row table:number-rows-repeated="{repeats}">{"".join(cells)}</table:table-row>'


def ods_table(*rows):
    return ods_of(f'<table:table table:name="Data">{"".join(rows)}</table:table>')


WORD = '<table:table-cell office:value-type="string"><text:p>word</text:p></table:table-cell>'


@pytest.mark.parametrize(
    ("attributes", "value"),
    [
        ('office:value-type="date" office:date-value="2026-03-04"', "2026-03-04"),
        ('office:value-type="time" office:time-value="PT09H30M00S"', "09:30:00"),
        ('office:value-type="time" office:time-value="PT36H00M00S"', "36:00:00"),
        ('office:value-type="percentage" office:value="0.19"', D("0.19")),
        ('table:formula="of:=1+1"', None),
    ],
)
def test_the_kinds_of_cell_in_ods(attributes, value):
    reading = read(ods_table(ods_row(WORD), ods_row(f"<table:table-cell {attributes}/>", repeats=2)))
    assert (reading.column("word"), len(reading.warnings)) == ([value] * 2, 0 if value else 2)


def test_the_text_of_an_ods_cell_without_a_type_is_read():
    untyped = "<table:table-cell><text:p>A-1</text:p></table:table-cell>"
    assert read(ods_table(ods_row(WORD), ods_row(untyped))).column("word") == ["A-1"]


def test_a_small_file_that_spans_billions_of_cells_is_refused():
    gap = '<table:table-cell table:number-columns-repeated="16000"/>'
    assert "Unpacked" in refusal(xlsb({"Data": [["a"], *[[]] * 500_000, [None] * 16_000 + ["b"]]}))
    assert "Unpacked" in refusal(ods_table(ods_row(WORD), ods_row(gap, repeats=500_000), ods_row(gap, WORD)))
    far = '<Row><Cell ss:Index="2000000000"><Data ss:Type="String">a</Data></Cell></Row>'
    assert "Unpacked" in refusal(xml_2003_of(f'<Worksheet ss:Name="S"><Table>{far}</Table></Worksheet>'))


def test_a_repeated_text_counts_each_time():
    assert "Unpacked" in refusal(ods_table(ods_row(WORD), ods_row(WORD.replace("word", "x" * 100_000), repeats=2_700)))


def test_another_office_97_document_is_refused():
    assert "not an XLS workbook" in refusal(container(b"text", "WordDocument"))


def test_the_positions_and_kinds_of_cell_in_xml_2003():
    def cell(kind, text, about="", more=""):
        return f'<Cell {about}><Data ss:Type="{kind}">{text}</Data>{more}</Cell>'

    rows = [
        f"<Row>{''.join(cell('String', name) for name in 'abc')}</Row>",
        '<Row ss:Span="1"/>',
        "<Row>" + cell("Number", 7, 'ss:MergeAcross="1"') + cell("DateTime", "2026-03-04T00:00:00.000") + "</Row>",
        '<Row ss:Index="9">' + cell("Boolean", 1, 'ss:Index="2"', "<Comment><Data>Why?</Data></Comment>"),
        cell("DateTime", "1899-12-31T09:30:00.000") + "</Row>",
    ]
    styles = '<Styles><Style ss:ID="zip"><NumberFormat ss:Format="000"/></Style></Styles>'
    sheet = f'<Worksheet ss:Name="S"><Table><Column ss:StyleID="zip"/>{"".join(rows)}</Table></Worksheet>'
    reading = read(xml_2003_of(styles + sheet))
    assert reading.items == [{"a": "007", "b": None, "c": "2026-03-04"}, {"a": None, "b": True, "c": "09:30:00"}]
    assert reading.metadata["sourceRows"] == [[4, 4], [9, 9]]
    assert "index 2 follows 4" in refusal(xml_2003_of(sheet.replace('ss:Index="9"', 'ss:Index="2"')))
