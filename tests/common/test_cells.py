import csv
import io
import zipfile
from decimal import Decimal
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from common.values.cells import DoesNotFit, csv_chunks, workbook


def read_csv(rows, **dialect):
    return list(csv.reader(io.StringIO(b"".join(csv_chunks(rows)).decode("utf-8-sig"), newline=""), **dialect))


def read_cells(values):
    """Each cell's type and content, as the file has them."""
    with zipfile.ZipFile(io.BytesIO(workbook([values]))) as file:
        sheet = ElementTree.fromstring(file.read("xl/worksheets/sheet1.xml"))
        texts = ["".join(each.itertext()) for each in ElementTree.fromstring(file.read("xl/sharedStrings.xml"))]
    assert sheet.find(".//{*}f") is None
    cells = [(cell.get("t", "n"), cell.findtext("{*}v")) for cell in sheet.iterfind(".//{*}c")]
    return [(kind, texts[int(content)] if kind == "s" else content) for kind, content in cells]


def test_csv_marks_text_that_looks_like_a_formula_and_leaves_numbers_alone():
    row = ["=1+1", "+49 30", "-1.50", "@a", Decimal("-1.50"), 10**23, Decimal("1E+3"), "007", None, True, {"a": [1]}]
    expected = ["'=1+1", "'+49 30", "'-1.50", "'@a", "-1.50", str(10**23), "1000", "007", "", "true", '{"a":[1]}']
    assert read_csv([row]) == [expected]


def test_a_semicolon_starts_no_cell():
    assert read_csv([["a;=1+1"]], delimiter=";") == [["a;=1+1"]]


@given(st.lists(st.lists(st.text(st.sampled_from('a=+-@\t\r\n",; é')), min_size=1, max_size=3), max_size=3))
def test_csv_gives_any_text_back_and_none_of_it_as_a_formula(rows):
    read = read_csv(rows)
    assert [[cell.removeprefix("'") for cell in row] for row in read] == rows
    assert not any(cell.startswith(("=", "+", "-", "@")) for row in read for cell in row)


def test_a_long_csv_comes_in_chunks_that_join_up():
    rows = [[str(number), "é" * 100] for number in range(2_000)]
    assert len(list(csv_chunks(rows))) > 2
    assert read_csv(rows) == rows


def test_a_workbook_has_text_as_text_and_numbers_that_fit_as_numbers():
    texts = ["=1+1", "{=A1}", "007", "https://host.invalid", "<r><t>a & b</t></r>"]
    numbers = [Decimal("-1.50"), 999_999_999_999_999, 1_234_567_890_123_456, Decimal("0.1234567890123456"), True]
    assert read_cells(texts + numbers) == [
        *(("s", text) for text in texts),
        ("n", "-1.50"),
        ("n", "999999999999999"),
        ("s", "1234567890123456"),
        ("s", "0.1234567890123456"),
        ("b", "1"),
    ]


def test_what_a_workbook_would_cut_off_is_refused():
    with pytest.raises(DoesNotFit, match="B1 has 32,768"):
        workbook([["a", "b" * 32_768]])
    with pytest.raises(DoesNotFit, match="16,384 columns"):
        workbook([[1] * 16_385])
