"""CSV and JSON Lines, and the rules that all tables share."""

import csv
import io
import re
from contextlib import suppress
from decimal import Decimal as D

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ingest.readers.reading import MAX_WARNINGS, UnreadableDocument
from tests.ingest.readers.support import read, refusal

COLUMNS = {"sku": {}, "price": {"from": ["Preis"], "type": "number"}, "due": {"type": "date", "required": False}}
ITEMS = [{"sku": "007", "price": D("1234.5"), "due": None}, {"sku": "Müsli", "price": 2, "due": None}]


def prices(*cells, locale=None):
    return read("sku;price\n" + "".join(f"A;{cell}\n" for cell in cells), locale, columns=COLUMNS)


def days(*cells, locale=None):
    return read("sku;price;due\n" + "".join(f"A;1;{cell}\n" for cell in cells), locale, columns=COLUMNS).column("due")


@pytest.mark.parametrize(
    "document",
    [
        "sku,price\n007,1234.5\nMüsli,2",
        "\ufeffS.K.U.;PREIS;\r\n007;1.234,50;\r\n;;\r\nMüsli;2;\r\n",
        "sku|price\r007|1'234.50\rMu\u0308sli|2\r",
        'sep=;\n"sku";"price"\n="007";1 234,5 €\nMüsli;2,-\n',
        'Prices, March\nValid:,2026-03-01\n\n sku , price \n"007" , "$1,234.50" \nMüsli, 2\n',
        "\n\n,,\n,price,sku\n,1234.5,007\n,2,Müsli\n",
        "sku\tprice\r\n007\t1234,5\r\nMüsli\t2\r\n".encode("utf-16"),
        "sku;price\n007;1234,50 €\nMüsli;2\n",
        '{"sku": "007", "price": 1234.5}\r\n\n{"Preis": "2,00", "SKU": "Müsli", "more": [1]}',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(document):
    reading = read(document, columns=COLUMNS)
    assert (reading.items, reading.warnings) == (ITEMS, [])


@pytest.mark.parametrize(
    "title", ["", "Prices\n", "Prices, March\n\n", "Supplier:{0}Mill\nDate:{0}2026-03-01\n", "Prices{0}{0}\n{0}{0}\n"]
)
@pytest.mark.parametrize("delimiter", ",;\t|")
def test_without_columns_the_header_is_found_and_cells_stay_text(title, delimiter):
    document = (title + "sku{0}name{0}price\n007{0}{0}1.50\n8{0}Tea{0}2\n").format(delimiter)
    reading = read(document)
    assert reading.items == [{"sku": "007", "name": "", "price": "1.50"}, {"sku": "8", "name": "Tea", "price": "2"}]
    assert reading.warnings == []


@pytest.mark.parametrize(
    ("document", "items"),
    [
        ("A, b\nC, d\nsku;price\nA;1,50\nB;2,50\n", [{"sku": "A", "price": "1,50"}, {"sku": "B", "price": "2,50"}]),
        ("sku,tags\nA,x;y;z\nB,u;v;w\n", [{"sku": "A", "tags": "x;y;z"}, {"sku": "B", "tags": "u;v;w"}]),
        ("Prices, March\n\nsku,price\nA,1\n", [{"sku": "A", "price": "1"}]),
        ("sku,name\n\nA,Tea\n\nB,Oil\n", [{"sku": "A", "name": "Tea"}, {"sku": "B", "name": "Oil"}]),
        ("sku,price\nA,n/a\nB,1\n", [{"sku": "A", "price": "n/a"}, {"sku": "B", "price": "1"}]),
        ("sku\nA\nB\n", [{"sku": "A"}, {"sku": "B"}]),
        ("sku,price\n", []),
        ('{"a": 1.10}\n{"b": null}\n', [{"a": D("1.10")}, {"b": None}]),
    ],
)
def test_the_separator_and_the_header_are_distinguished_from_what_looks_like_them(document, items):
    assert read(document).items == items


def test_a_single_column_of_decimal_commas_is_not_split():
    assert read("price\n1,50\n2,25\n", columns={"price": {"type": "number"}}).column("price") == [D("1.5"), D("2.25")]


def test_one_json_line_is_a_table_if_it_has_the_columns():
    assert read('{"sku": "007", "price": 1234.5}\n', columns=COLUMNS).items == ITEMS[:1]
    assert read('{"sku": "007"}', columns=COLUMNS) is None


def test_the_config_overrules_what_would_be_guessed():
    document = "a b\nsku nazwa\n1 łódź\n".encode("cp1250")
    assert read(document, delimiter=" ", headerRow=2, encoding="cp1250").items == [{"sku": "1", "nazwa": "łódź"}]
    assert read("sku;nazwa\n1;łódź\n".encode("cp1250"), "pl_PL").column("nazwa") == ["łódź"]


def test_a_refusal_says_that_the_encoding_was_a_guess():
    message = refusal("sku;price\n1;Молоко свежее\n".encode("cp1251"), columns=COLUMNS)
    assert message.endswith("read as cp1252. If letters look wrong, set `encoding` or `locale`.")


def test_text_in_none_of_the_encodings_is_refused_with_the_place():
    assert "at byte 12" in refusal(b"sku;nazwa\n1;\x81\x83\n", "pl_PL")


def test_an_ambiguous_number_follows_the_locale_or_the_other_cells():
    assert prices("1,234", locale="en_US").column("price") == [1234]
    assert prices("1,234", "2,50").column("price") == [D("1.234"), D("2.5")]
    assert prices("1.234", "1.000.000").column("price") == [1234, 1_000_000]
    columns = COLUMNS | {"stock": {"type": "number"}}
    assert read("sku;price;stock\nA;2,50;1.200\n", columns=columns).column("stock") == [1200]


def test_a_decimal_point_that_only_the_commas_between_cells_confirm_gives_a_warning():
    reading = read("sku,price\nA,1.250\nB,2.500\n", columns=COLUMNS)
    assert reading.column("price") == [D("1.25"), D("2.5")]
    assert ["locale" in warning for warning in reading.warnings] == [True]


def test_an_ambiguous_date_follows_the_locale_or_the_other_cells():
    assert days("03/04/2026", locale="en_US") == ["2026-03-04"]
    assert days("03/04/2026", "13/04/2026", "") == ["2026-04-03", "2026-04-13", None]
    assert days("03/04/2026", "04/13/2026") == ["2026-03-04", "2026-04-13"]
    columns = COLUMNS | {"sent": {"type": "date"}}
    assert read("sku,price,due,sent\nA,1,03.04.2026,30.03.2026\n", columns=columns).column("due") == ["2026-04-03"]


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ("Title\n\nsku;Preis\nA;2\n\nB;1,234\n", ["Row 6", "'Preis'", "locale"]),
        ("sku;price\nA;1,5\nB;1.5\nC;1.234\n", ["Row 4", "locale"]),
        ("sku;price;due\nA;1;13/04/2026\nB;1;04/13/2026\nC;1;03/04/2026\n", ["Row 4", "'due'", "locale"]),
        ('sku,price\n"two\nlines",1\nB,free\n', ["Row 3", "'free' is not a number"]),
        ("sku,price,due\nA,1,46095\n", ["Row 2", "format the column"]),
        ("Title\nsku,cost\nA,1\n", ["'price' or 'Preis' is missing", "row 2", "'sku', 'cost'"]),
        ("a;b\n1;2\n", ["'sku'", "'a', 'b'"]),
        ("sku,price,Price\nA,1,2\n", ["Several headers", "column B", "column C"]),
        ("sku,price\nA,1,234.50\nB,2\n", ["Row 2 has 3 cells", "quotes"]),
        ('sku,price\nA,1\n"B,2\nC,3\n', ["Row 3", "never closed"]),
        ('sku,price\n"A,1\n"B",2\n', ["Row 2", "quote"]),
        ("sku,price,due\nA,1,\nB,2", ["cut short", "row 3"]),
        ('{"sku": "A", "price": 1}\n\n{"sku": "B", "pri', ["cut short", "line 3"]),
        ('{"sku": "A", "price": 1}\n{"sku": "B", "price": true}\n', ["Row 2", "true is not a number"]),
        ('{"sku": "A"}\n{"sku": "B"}\n', ["'price' or 'Preis' is missing"]),
        ('{"sku": "A", "price": 1}\n[1]\n', ["Line 2 is an array"]),
        ('{\n"sku": "A",\n', ["JSON is cut short"]),
        ('{"sku": "Müsli"}'.encode("cp1252"), ["not Unicode"]),
        (" \n,,\n".replace(",", ""), ["empty"]),
    ],
)
def test_a_refusal_names_the_cause_and_the_place(document, words):
    message = refusal(document, columns=COLUMNS)
    assert [word for word in words if word not in message] == [], message


@pytest.mark.parametrize(
    "document",
    [
        "hello",
        "Hello, world",
        "Dear all,\nplease pay this by Friday.\nThanks\n",
        "slug: a\nname: b\n",
        "a,b\nx,Foo, big\ny,Bar, small\n",
    ],
)
def test_text_that_is_not_a_clean_table_is_refused_without_columns_too(document):
    assert refusal(document)


def test_unreadable_cells_can_give_a_limited_number_of_warnings():
    columns = {"sku": {}, "price": {"type": "number", "onInvalid": "warn"}}
    reading = read("sku,price\nA,1\n" + "B,call\n" * 150, columns=columns)
    assert reading.column("price") == [1] + [None] * 150
    assert (len(reading.warnings), reading.warnings[-1]) == (
        MAX_WARNINGS + 1,
        "There are 50 more warnings about this file.",
    )
    assert reading.warnings[1].startswith("Row 4, column 'price': 'call'")


def test_repeated_and_blank_headers_lose_no_cell():
    reading = read("a,a,,a (2),\n1,2,3,4,\n")
    assert reading.items == [{"a": "1", "a (3)": "2", "Column C": "3", "a (2)": "4"}]
    assert len(reading.warnings) == 2


def test_punctuation_decides_between_headers_that_differ_in_nothing_else():
    assert read("Tax $,Tax %\n2,19\n", columns={"rate": {"from": "tax %"}}).items == [{"rate": "19"}]


@pytest.mark.parametrize(
    ("document", "warning"),
    [
        ("sku,price,due\nA,1\nB,2,\n", "Row 2 has only 2 of 3"),
        ("sku,price,note\nA,1,new,\nB,2,old\n", "Row 2 has more separators"),
        ("sku,price,\nA,1,new\nB,2,\n", "Row 2 has a value in column C"),
        ("sku,price\nA,1\nsku,price\nB,2\n", "Row 3 repeats the header"),
        ("sku,price,Preis\nA,1,2\nB,1,2\n", "not from 'price'"),
        (f"sku,price\nA\0,1\n{'B' * 200},2\n", "NUL"),
        ("sku,price\nA,1\nB,2\nTotal:,3\n", "Row 4 is the total"),
        ("sku;price\nA;1,50\nB;2\n;3,50\n", "Row 4 is the total"),
        ("sku,price\nA,1\nB,2\n,\nAll prices exclude VAT,\n", "Row 5 is a note below the table"),
        ("```csv\nsku,price\nA,1\nB,2\n```", "Row 5 is a note"),
        ("sku,price\n---,-----\nA,1\nB,2\n(2 rows affected)\n", "Row 5 is a note"),
    ],
)
def test_a_doubtful_row_gives_a_warning(document, warning):
    reading = read(document, columns=COLUMNS)
    assert len(reading.items) == 2
    assert [warning in each for each in reading.warnings] == [True], reading.warnings


@pytest.mark.parametrize("rows", ["A,1\n\nB 2,", "A,1\nA large blue box,", "A,$1\nB,2 CAD", "A,€1\nB,2 EUR"])
def test_a_last_row_with_one_cell_and_one_currency_in_two_spellings_are_ordinary(rows):
    reading = read(f"sku,price\n{rows}\n", columns=COLUMNS)
    assert (len(reading.items), reading.warnings) == (2, [])


def test_a_total_above_a_footnote_is_skipped_too():
    reading = read("sku,price\nA,1\nB,2\n,3\n\nAll prices exclude VAT,\nThanks,\n")
    assert (reading.column("sku"), len(reading.warnings)) == (["A", "B"], 3)


@pytest.mark.parametrize("gap", ["", "\n"])
def test_labelled_values_above_a_table_of_two_columns_are_titles(gap):
    reading = read(f"Prices\nSupplier:,Mill\nDate:,2026-01-01\n{gap}sku,price\nA,1\n")
    assert (reading.items, reading.warnings) == ([{"sku": "A", "price": "1"}], [])


@pytest.mark.parametrize(
    ("document", "cause"), [('```json\n{"a": 1}\n```', "Markdown fence"), ("// a\n[1]", "comment")]
)
def test_json_with_a_line_before_it_is_refused_with_the_cause(document, cause):
    assert cause in refusal(document)


def test_subtotals_are_skipped_and_a_supplier_called_total_is_not():
    reading = read("name,count,sum\nA,1,5\nTotal,1,7\nSubtotal,2,12\nC,1,3\nSubtotal,,3\nGrand total,3,15\n")
    assert reading.column("name") == ["A", "Total", "C"]
    assert reading.metadata["sourceRows"] == [[2, 3], [5, 5]]


def test_a_small_file_that_would_make_a_huge_payload_is_refused():
    assert "Unpacked" in refusal(f"{'a' * 100_000},b\n" + "1,2\n" * 3_000)


CELLS = st.text(st.sampled_from('ab1 ,;|\t"\nü'), max_size=6).map(str.strip)


@settings(max_examples=300)
@given(
    st.lists(st.tuples(CELLS.filter(bool), CELLS, CELLS), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.booleans(),
)
@example([("a", ";", "üb\n;ü")], "|", False)
@example([(";", ";\n;", "")], ",", False)
def test_whatever_a_csv_writer_saves_is_read_back(rows, delimiter, has_columns):
    saved, keys = io.StringIO(), ["sku", "name", "note"]
    csv.writer(saved, delimiter=delimiter).writerows([keys, *rows])
    items = read(saved.getvalue(), columns={key: {} for key in keys} if has_columns else None).items
    assert [tuple(cell or "" for cell in item.values()) for item in items] == rows


PIECES = ["sku", "price", "Total", "1", "1,234", "{", "}", "[", "<", '"', ",", ";", "\n", "\r", " ", "\0", "é"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES)).map("".join), st.booleans())
def test_any_text_is_read_back_from_a_quoted_cell_and_crashes_nothing_as_a_whole_file(text, has_columns):
    with suppress(UnreadableDocument):
        if reading := read(text, columns=COLUMNS if has_columns else None):
            assert sum(last - first + 1 for first, last in reading.metadata["sourceRows"]) == len(reading.items)

    # NULs can make a file binary, and CR CR LF is read as one line end.
    note = re.sub("\r+", "\r", text.replace("\0", ""))
    saved = io.StringIO()
    csv.writer(saved).writerows([["sku", "note", "price"], ["A", note, "1.50"], ["B", "Tea", "2"], ["C", "Oil", "3"]])
    reading = read(saved.getvalue(), columns=COLUMNS | {"note": {}} if has_columns else None)
    assert reading.column("sku") == ["A", "B", "C"]
    assert reading.column("price") == ([D("1.50"), 2, 3] if has_columns else ["1.50", "2", "3"])
    assert (reading.items[0]["note"] or "") == note.strip()
