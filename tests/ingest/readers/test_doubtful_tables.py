"""A table that could be read with a wrong figure or without one of its rows is refused, unless a setting decides it."""

import csv
import io
import re
from decimal import Decimal as D

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ingest.readers.reading import UnreadableDocument
from tests.ingest.readers.support import read, refusal

COLUMNS = {"sku": {}, "price": {"type": "number"}}
LINES = "sku,name,price\nA,Tea,1.00\nB,Oil,2.00\n"


@pytest.mark.parametrize("delimiter", ";\t|")
def test_a_single_point_needs_a_locale_unless_commas_separate_the_cells(delimiter):
    document = f"sku{delimiter}price\nA{delimiter}1.250\n"
    assert "locale" in refusal(document, columns=COLUMNS)
    assert [read(document, locale, columns=COLUMNS).column("price") for locale in ("de_DE", "fr_CH")] == [
        [1250],
        [D("1.25")],
    ]
    assert read(document.replace(delimiter, ","), columns=COLUMNS).column("price") == [D("1.25")]


@pytest.mark.parametrize(
    ("document", "locale", "words"),
    [
        ("sku,price\nA,1.250 €\n", None, ["Row 2", "locale"]),
        ("sku;price\nA;1,250\n", "de_CH", ["'1,250'", "de_CH"]),
        ("sku;price\nA;1.250\nB;2.50\n", "de_DE", ["Row 2", "other figures"]),
        ("sku,price\n6.93217E+12,1\n4006381333931,2\n", None, ["Row 2", "'6.93217E+12'", "as text"]),
        ("sku,price\nA,1\nB,4E+12\n", None, ["Row 3", "rounded away"]),
        ("sku,price\nA,1 USD\nB,€2\n", None, ["Row 3", "'1 USD'", "`type: text`"]),
        ("sku,price\nA,$1\nB,US$ 2\nC,3 CAD\n", None, ["Row 4", "'US$ 2'"]),
        ("sku;price\nA;1 zł\nB;2 Kč\n", None, ["Row 3", "different currency"]),
        ("sku,price,note\nA,1,234,\nB,2,\n", None, ["Row 2 has more separators", "quotes"]),
        ("sku,price,\nA,1,234\nB,2,\n", None, ["Row 2", "'1,234' may be one amount"]),
        ("sku,price,stock\nA,5\nB,2,7\n", None, ["Row 2 has only 2 of 3", "`required: false`"]),
        ("A,Tea,1\nsku,name,price\nB,Oil,2\n", None, ["Row 1", "`headerRow: 2`"]),
        ("A,1\nsku,price\nB,2\n", None, ["Row 1", "`headerRow: 2`"]),
        ("A,1\nB,2\n", None, ["'sku', 'price'", "`headerRow: 0`"]),
        ("sku,price\nA,1\nprice,sku\n2,3\n", None, ["Row 3", "another table", "`footerRows: 2`"]),
        ("sku,name,price\nA,Tea,1\nSubtotal,,7\nB,Oil,2\n", None, ["Row 3", "`footerRows: 0`"]),
    ],
)
def test_a_refusal_names_the_place_and_the_remedy(document, locale, words):
    message = refusal(document, locale, columns=COLUMNS)
    assert [word for word in words if word not in message] == [], message


def test_a_rounded_code_is_unreadable_without_columns_too_but_a_measurement_is_not():
    reading = read("ean,mass\n6.93217E+12,5.9E+24\n4006381333931,0.5\n")
    assert reading.items[0] == {"ean": None, "mass": "5.9E+24"}
    assert ["rounded away" in warning for warning in reading.warnings] == [True]


@pytest.mark.parametrize("code", ["6,93217E+12", "7E+12", "1.23E+08", "6.93217E12", "6.93217e+12"])
def test_a_rounded_code_is_unreadable_however_it_is_spelled(code):
    assert "rounded away" in refusal(f"sku;price\n{code};1\n", columns=COLUMNS)


def test_a_code_with_an_e_and_a_small_amount_with_an_exponent_are_read():
    assert read("sku,price\n12E5,1.5E+06\n", columns=COLUMNS).items == [{"sku": "12E5", "price": 1_500_000}]


def test_rows_may_leave_out_optional_cells_or_all_empty_last_cells():
    columns = COLUMNS | {"stock": {"required": False}}
    assert read("sku,price,stock\nA,5\nB,2,7\n", columns=columns).column("stock") == [None, "7"]
    assert read("sku,price,stock\nA,5\nB,2,7\nC,3\n", columns=COLUMNS).column("price") == [5, 2, 3]


@pytest.mark.parametrize(
    "footer",
    [
        "Total,,9.00",
        "TOTAL:,2 items,3.00",
        ",Total incl. VAT,3.57",
        "Total,,",
        "Amount due,,9.00",
        "Montant total,2,9.00",
        "Total(USD),,9.00",
        "Subtotal,,3.00\nDiscount,,-1.00\nVAT,,1.00\nTotal,,3.00",
        "Total of the order,,9.00",
        "Subtotal,,3.00\nVAT 19%,,0.57\nTotal,,3.57",
        "Gesamtbetrag,,9.00\nPaid,,5.00\nThank you,,",
        "Total,,9.00\n\nAll prices exclude VAT,,",
        "\nname,city,zip\nMill,Bonn,53111",
    ],
)
def test_a_footer_that_is_not_a_sum_is_refused_and_the_suggested_setting_drops_it(footer):
    document, count = f"{LINES}{footer}\n", len(footer.replace("\n\n", "\n").strip().splitlines())
    assert f"`footerRows: {count}`" in refusal(document)
    assert read(document, footerRows=count).column("sku") == ["A", "B"]
    assert len(read(document, footerRows=0).items) == 2 + count


@pytest.mark.parametrize(
    "label", ["Total for March 2026", "Total 2 items", "Gesamtsumme inkl. 19% MwSt", "Montant total TTC", "TOTAL_NET"]
)
def test_a_total_with_a_long_label_is_distinguished_from_an_article_by_its_size(label):
    assert "`footerRows: 1`" in refusal(f"sku,price\nA,4.00\nB,5.00\n{label},8.10\n", columns=COLUMNS)
    assert len(read("sku,price\nA,4.00\nB,5.00\nTotal Care Shampoo,3.00\n", columns=COLUMNS).items) == 3


@pytest.mark.parametrize("footer", ["2,Total,9.00", "Total,-,9.00\nPage,of,1"])
def test_a_full_row_called_total_is_refused_if_it_is_as_large_as_one(footer):
    assert "Row 4 says 'Total'" in refusal(f"{LINES}{footer}\n")


def test_a_total_above_its_line_items_is_skipped():
    reading = read("sku,price\nTotal,9\nA,4\nB,5\n")
    assert (reading.column("sku"), len(reading.warnings)) == (["A", "B"], 1)
    assert read("sku,price\nTotal,9\nA,4\nB,5\n", footerRows=0).column("sku") == ["Total", "A", "B"]


@pytest.mark.parametrize("money", ["{},00 zł", "R$ {},00", "Fr. {}.00", "{}€00", "{} kr"])
def test_an_amount_in_any_currency_shows_totals_and_a_missing_header(money):
    lines = f"Tea;{money.format(1)}\nOil;{money.format(2)}\n"
    assert read(f"sku;price\n{lines}Total;{money.format(3)}\n", columns=COLUMNS).column("price") == [1, 2]
    assert "`footerRows: 1`" in refusal(f"sku;price\n{lines}Total geral;{money.format(9)}\n", columns=COLUMNS)
    assert "`headerRow: 0`" in refusal(f"Rye;{money.format(1)}\nOats;2\n")


@pytest.mark.parametrize("names", [["1+", "10+"], ["1-9", "10-99"], ["2026-01", "2026-02"], ["Net", "19%"]])
def test_a_header_may_name_tiers_months_and_rates_above_amounts(names):
    assert list(read(f"sku,{','.join(names)}\nA,1.50,1.40\nB,2,1.90\n").items[0]) == ["sku", *names]


def test_a_rounded_code_is_unreadable_beside_a_code_with_a_point():
    assert read("ean,n\n10.20,1\n6.93217E+12,2\n4006381333931,3\n").column("ean") == ["10.20", None, "4006381333931"]


def test_a_total_is_found_by_a_later_cell_if_its_row_has_gaps():
    lines = "sku,name,unit,price\nA,Tea,kg,1.00\n"
    assert "says 'Total'" in refusal(f"{lines}1 item,Total,,9.00\n")
    assert read(f"{lines}B,Total,l,9.00\n").column("sku") == ["A", "B"]


def test_a_full_row_called_total_among_the_line_items_is_kept_with_a_warning():
    document = f"{LINES}Total,Diesel,9.00\nC,Rye,4.00\n"
    assert read(document).column("sku") == ["A", "B", "Total", "C"]
    assert [warning[:18] for warning in read(document).warnings] == ["Row 4 says 'Total'"]
    assert read(document, footerRows=0).warnings == []


def test_a_sum_that_is_carried_forward_is_not_a_line_item():
    assert read(f"{LINES}Carried forward,,3.00\nC,Rye,4.00\n").column("sku") == ["A", "B", "C"]


@pytest.mark.parametrize("last", ["Total Care,Shampoo,4.00", "VAT,Guide,4.00", "Summer hat,,3.00"])
def test_an_article_is_not_mistaken_for_a_footer(last):
    reading = read(f"{LINES}{last}\n")
    assert (len(reading.items), reading.warnings) == (3, [])


def test_footer_rows_keeps_a_true_total_at_0_and_warns_when_it_drops_a_line_item():
    assert read(f"{LINES}Total,,3.00\n", footerRows=0).column("sku") == ["A", "B", "Total"]
    assert read(f"{LINES}Total,,9.00\n", footerRows=1).warnings == []
    assert read(LINES, footerRows=1).warnings == ["Row 3 looks like a line item, but `footerRows` drops it."]
    assert "only 2" in refusal(LINES, footerRows=3)


@pytest.mark.parametrize(
    "document",
    [
        '"20180413","Shop","75,94"\n"20180414","Other","5,94"\n',
        "A-1,Shop\nB-72,Other\n",
        "Tea,Shop,4 March 2026\nOil,Other,15 May 2026\n",
        "A;Shop;1,50;kg\nB;Other;2,50;l\n",
    ],
)
def test_a_table_without_a_header_is_refused_until_header_row_is_0(document):
    assert "`headerRow: 0`" in refusal(document)
    reading = read(document, headerRow=0)
    assert (reading.column("Column B"), reading.warnings) == (["Shop", "Other"], [])
    assert (reading.metadata["headerRow"], reading.metadata["sourceRows"]) == (0, [[1, 2]])
    assert read(document, headerRow=0, columns={"name": {"from": "Column B"}}).column("name") == ["Shop", "Other"]


def test_a_header_with_figures_is_read_once_it_is_named():
    assert "`headerRow: 1`" in refusal("sku,2026\nA,1\n")
    assert read("sku,2026\nA,1\n", headerRow=1).items == [{"sku": "A", "2026": "1"}]


def test_a_separator_too_many_is_refused_without_a_header_too():
    assert "Row 2 has 3 cells" in refusal("A,1\nB,1,234\nC,2\n", headerRow=0)


def test_invisible_characters_are_dropped_unless_they_are_part_of_the_spelling():
    persian = "\u0645\u06cc\u200c\u0631\u0648\u062f"
    document = f"sku\u2060,price\n\ufeff0\u200d07\u200b ,\u200e1\u00ad2\n\u200b,\n{persian},2\n"
    assert read(document).items == [{"sku": "007", "price": "12"}, {"sku": persian, "price": "2"}]
    assert read('{"sku": "007\\u200b", "price": 1}', columns=COLUMNS).column("sku") == ["007"]


@pytest.mark.parametrize(
    "name", ["Café", "€5", "£3", "Ø 5", "µm", "É", "l\u2019eau", "1\xa0234,50", "Größe", "à", "Škoda", "España", "ÜÖÄ"]
)
def test_a_short_file_in_windows_1252_is_not_mistaken_for_another_code_page(name):
    reading = read(f"sku;name\n1;{name}\n".encode("cp1252"))
    assert (reading.column("name"), reading.warnings) == ([name], [])


@pytest.mark.parametrize(
    ("name", "encoding", "locale"),
    [("Сыр", "cp1251", "ru_RU"), ("円", "cp932", "ja"), ("Yoğurt", "cp1254", "tr-TR"), ("Ψωμί", "cp1253", "el_GR")],
)
def test_the_locale_names_the_code_page(name, encoding, locale):
    assert read(f"sku;name\n1;{name}\n".encode(encoding), locale).column("name") == [name]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Müsli", "mac-roman"), ("Café", "mac-roman"), ("Käse", "cp850"), ("Masło", "cp1250"), ("Молоко", "cp1251")],
)
def test_letters_that_look_garbled_give_a_warning(name, encoding):
    document = f"sku;name\n1;{name}\n".encode(encoding)
    assert ["read as cp1252" in warning for warning in read(document).warnings] == [True]
    reading = read(document, encoding=encoding)
    assert (reading.column("name"), reading.warnings) == ([name], [])


ROWS = st.tuples(st.sampled_from(["A", "B-2", "Total", "Subtotal", "VAT", ""]), st.sampled_from(["1", "2", "3", "x"]))


@given(st.lists(ROWS, min_size=1, max_size=6), st.sampled_from(",;"), st.booleans())
@example([("A", "1"), ("B-2", "2"), ("A", "3")], ",", True)
def test_every_row_is_a_line_item_or_is_named_in_a_warning_or_the_file_is_refused(rows, delimiter, has_header):
    is_plain = has_header and all(sku in ("A", "B-2") and price != "x" for sku, price in rows)
    saved = io.StringIO()
    rows = [("sku", "price"), *rows] if has_header else [("A-1", "5"), *rows]
    csv.writer(saved, delimiter=delimiter).writerows(rows)
    try:
        reading = read(saved.getvalue())
    except UnreadableDocument as error:
        assert not is_plain
        assert re.search("`(header|footer)Rows?: ", str(error)) or "not a table" in str(error)
    else:
        assert len(reading.items) + sum("skipped" in each for each in reading.warnings) == len(rows) - has_header
        assert not is_plain or [(item["sku"], item["price"]) for item in reading.items] == rows[1:]
