"""HTML tables, and XML that is neither an invoice nor a workbook."""

from decimal import Decimal as D

import pytest
from hypothesis import given
from hypothesis import strategies as st

from common.values.codec import encode, parse
from tests.ingest.readers.old_workbooks import html
from tests.ingest.readers.support import read, refusal

COLUMNS = {"sku": {}, "price": {"type": "number"}}
HEAD = "<tr><th>SKU</th><th>Price</th></tr>"
FIRST, SECOND = "<tr><td>007</td><td>1,234.50</td></tr>", "<tr><td>Müsli</td><td>2</td></tr>"
TABLE = f"<table>{HEAD}{FIRST}{SECOND}</table>"


@pytest.mark.parametrize(
    "page",
    [
        TABLE,
        TABLE.encode("cp1252"),
        f"\r\n{TABLE}".encode("utf-16"),
        f'<meta charset="macintosh">{TABLE}'.encode("mac-roman"),
        f'<?xml version="1.0"?><!-- <x> --><html xmlns="http://www.w3.org/1999/xhtml"><body>{TABLE}</body></html>',
        "<TABLE><TR><TD>SKU<TD>Price<TR><TD><FONT>0<B>07<TD>&nbsp;1,234.50<TR><TD>M&uuml;sli<TD>\n 2\n</TABLE>",
        f"<!DOCTYPE html><table><tr><td>Supplier:</td><td>Mill</td></tr></table>{TABLE}",
        f"<table>{HEAD}</table><table>{FIRST}{SECOND}</table>",
        f"<table>{HEAD}{FIRST}</table><table>{HEAD}{SECOND}</table>",
        f"<table><tr><td>Menu</td><td>{TABLE}</td></tr></table>",
        f"<table><thead>{HEAD}</thead><tfoot><tr><td>Total<td>1,236.50</tfoot><tbody>{FIRST}{SECOND}</tbody></table>",
        TABLE.replace("<td>2</td>", "<td><table><tr><td>2</td></tr></table><script>1</script></td>"),
        TABLE.replace("<td>2</td>", '<td><span style="display: none"><b>1</b>0</span><i hidden>7</i>2</td>'),
        f'<html><div style="display:none">{TABLE}</div></html>',
    ],
)
def test_a_page_reads_the_same_however_it_was_written(page):
    reading = read(page, columns=COLUMNS)
    assert reading.format == "html"
    assert reading.items == [{"sku": "007", "price": D("1234.50")}, {"sku": "Müsli", "price": 2}]


def test_spans_keep_the_other_cells_in_their_columns():
    reading = read(
        '<table><tr><td>a<td>b<td>c<tr><td rowspan="2">x<td>1<td>2<tr><td>3<td>4<tr><td colspan=2>y<td>5</table>'
    )
    assert [list(item.values()) for item in reading.items] == [["x", "1", "2"], ["", "3", "4"], ["y", "", "5"]]
    assert reading.warnings == ["The cells A2:A3 are merged. Only row 2 has their value."]


@pytest.mark.parametrize("price", ["12<sup>1</sup>", "<s>10</s>9", "1<br>250"])
def test_digits_that_are_not_a_single_amount_are_refused(price):
    assert refusal(TABLE.replace(">2<", f">{price}<"), columns=COLUMNS).startswith("Row 3, column 'Price'")


@pytest.mark.parametrize("attribute", ["x:num", "sdval"])
@pytest.mark.parametrize(
    ("stored", "shown", "value"),
    [
        ("0.125", "0.13 €", "0.125"), ("1250", "1,250", "1250"), ("12.5", "12,50", "12.50"), ("0.19", "19%", "0.19"),
        ("4006381333931", "4.00638E+12", "4006381333931"), ("7", "007", "007"), ("46085", "2026-03-04", "2026-03-04"),
        ("46085", "20260304", "20260304"), ("0", "0", "0"), ("1e999", "5", "5"), ("x", "5", "5"),
    ],
)  # fmt: skip
def test_the_number_that_a_spreadsheet_saved_behind_an_amount_counts(attribute, stored, shown, value):
    page = f'<table><tr><td>Price<tr><td {attribute}="{stored}">{shown}</table>'
    assert str(read(page).items[0]["Price"]) == value


def test_a_single_point_needs_a_locale():
    assert "locale" in refusal(html([["sku", "price"], ["A", "1.250"]]), columns=COLUMNS)


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ("<html><body>Please sign in</body></html>", "HTML page without a table"),
        (f"<html><table>{HEAD}{FIRST}<tr><td>B<td>1", "cut short"),
        ("<table><tr><td>" * 60 + "</table>", "nests"),
        ("<table><tr>" + "<td colspan=1000>" * 20_000 + "</table>", "Unpacked"),
    ],
    ids=["no-table", "cut", "deep", "wide"],
)
def test_a_bad_page_is_refused_with_its_cause(page, cause):
    assert cause in refusal(page)


def test_tags_that_are_never_closed_lose_no_row():
    assert len(read(f"<table>{HEAD}" + "<font><tr><td>A</td><td>1</td></tr>" * 3_000 + "</table>").items) == 3_000


@given(st.lists(st.tuples(*[st.text("ab1<&>\"'ü", min_size=1, max_size=5)] * 2), max_size=5))
def test_any_cells_are_read_back(rows):
    assert [tuple(item.values()) for item in read(html([["sku", "name"], *rows]), headerRow=1).items] == rows


ORDER = """<?xml version="1.0" encoding="%s"?>
<o:order xmlns:o="urn:example" o:id="007"><!-- A comment -->
  <line><price currency="EUR">2.50</price></line>
  <note>Müller <![CDATA[& Co]]></note><empty/>
  <line><price>1</price></line>
  <text>Pay <b>now</b> please</text>
</o:order>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-2"])
def test_other_xml_gives_its_tree(encoding):
    reading = read((ORDER % encoding).encode(encoding))
    lines = [{"price": {"@currency": "EUR", "#text": "2.50"}}, {"price": "1"}]
    text = {"b": "now", "#text": "Pay please"}
    assert reading.format == "xml"
    assert reading.payload == {"order": {"@id": "007", "line": lines, "note": "Müller & Co", "empty": "", "text": text}}


@pytest.mark.parametrize("root", ["table", "Invoice", "Workbook", "Ärende", "商品"])
def test_the_name_of_its_root_alone_does_not_make_it_another_format(root):
    assert read(f"<{root}><row>1</row></{root}>").payload == {root: {"row": "1"}}


def test_the_deepest_tree_is_still_a_payload_and_a_deeper_one_is_refused():
    def nested(levels):
        return "<a>" + '<a n="1"/><a n="1">' * (levels - 1) + "</a>" * levels

    payload = read(nested(31)).payload
    assert parse(encode(payload)).value == payload
    assert "nested more than 31 deep" in refusal(nested(32))


def test_other_xml_expands_no_entity():
    assert "entities" in refusal('<!DOCTYPE a [<!ENTITY x "y">]><a>&x;</a>')
