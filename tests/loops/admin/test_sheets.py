from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from common.values.alignment import changed_items
from common.values.codec import as_text, decode, encode
from common.values.paths import find
from loops.admin.sheets.differences import differences
from loops.admin.sheets.display import page_of
from loops.admin.sheets.sheet import Changes, Sheet
from loops.expressions.locales import Unreadable
from loops.expressions.typed import read_cell

numbers = st.integers() | st.decimals(-(10**25), 10**25, places=2).filter(bool)
plain_values = st.none() | st.booleans() | numbers | st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=5)
values = st.recursive(
    plain_values,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc0."), inner, max_size=3),
)


def editable_cells(sheet):
    return [cell for line in sheet.lines() for cell in sheet.cells(line) if cell.is_editable]


def plain_paths(value, path=()):
    if not isinstance(value, dict | list):
        return [path]
    parts = value if isinstance(value, dict) else range(len(value))
    return [found for part in parts for found in plain_paths(value[part], (*path, part))]


def corrected(text, cells=None, locale=None, marks=None, **changes):
    typed = {name: {"text": each} for name, each in (cells or {}).items()}
    sheet = Sheet(decode(text), marks, Changes(cells=typed, **changes))
    value = sheet.corrected(locale)
    return list(sheet.errors.values()) or encode(value).decode()


@given(values)
def test_every_plain_value_has_exactly_one_cell_and_untouched_it_comes_back_byte_for_byte(value):
    sheet = Sheet(value)
    paths = [cell.path for cell in editable_cells(sheet)]
    assert all(paths.count(path) == 1 for path in plain_paths(value))
    assert encode(sheet.corrected(None)) == encode(value)
    assert page_of(sheet, editable=True).sections


@given(values, st.data())
def test_typing_into_a_cell_changes_that_value_and_no_other(value, data):
    cells = editable_cells(Sheet(value))
    if cells:
        cell = data.draw(st.sampled_from(cells))
        after = Sheet(value, changes=Changes(cells={cell.id: {"text": "new", "kind": "text"}})).corrected(None)
        assert find(after, cell.path) == "new"
        for path in plain_paths(value):
            if path != cell.path[: len(path)]:
                assert encode(find(after, path)) == encode(find(value, path))


@given(numbers, st.sampled_from([None, "de_DE", "en_US"]))
def test_a_number_typed_as_it_is_shown_keeps_its_digits(number, locale):
    assert encode(read_cell(as_text(number), "number", locale)) == encode(number)


@pytest.mark.parametrize(
    ("text", "locale", "expected"),
    [
        ("12,30", None, "12.30"),
        ("12,30", "en_US", "12.30"),
        (" 1.234,50 € ", None, "1234.50"),
        ("1,234", "de_DE", "1.234"),
        ("1,234", "en_US", "1234"),
        ("1.234", None, "1.234"),
        ("0.125", "de_DE", "0.125"),
        ("", None, "null"),
    ],
)
def test_a_number_is_read_as_people_type_it(text, locale, expected):
    assert encode(read_cell(text, "number", locale)).decode() == expected


@pytest.mark.parametrize(
    ("text", "locale", "message"),
    [
        ("1,234", None, "Type 1234 for the whole number, or 1.234 for the decimal"),
        ("-1.234", "de_DE", "Type -1234 for the whole number, or -1,234 for the decimal"),
        ("12k", None, "not a number"),
        ("NaN", None, "not a number"),
        ("1e999", None, "exponent"),
    ],
)
def test_an_ambiguous_or_invalid_number_is_refused(text, locale, message):
    with pytest.raises(Unreadable, match=message):
        read_cell(text, "number", locale)


def test_a_cell_keeps_its_type_and_an_empty_one_takes_that_of_its_column():
    rows = '[{"id":"007","n":1.0,"ok":true},{"id":null,"ok":null}]'
    typed = {"0-0-0": "008", "0-1-0": "009", "0-1-1": "2,50", "0-1-2": "No"}
    assert corrected(rows, typed) == '[{"id":"008","n":1.0,"ok":true},{"id":"009","ok":false,"n":2.50}]'


def test_the_user_is_asked_for_the_type_if_digits_could_be_text_or_a_number():
    question = "This can be meant as text or not. Choose its type in the bar below."
    assert corrected('{"order":null}', {"0": "4711"}) == [f"order: {question}"]
    assert corrected('[{"n":1},{"n":2},{"n":"three"}]', {"0-2-0": "3"}) == [f"3 / n: {question}"]
    assert corrected('{"order":null}', {"0": "PO-1"}) == '{"order":"PO-1"}'


def test_a_missing_field_that_a_finding_names_gets_a_cell():
    assert corrected('{"a":1}', {"1": "ACME"}, marks={("seller", "name"): []}) == '{"a":1,"seller":{"name":"ACME"}}'


def test_lines_are_removed_and_added_and_a_new_one_that_stays_empty_is_left_out():
    rows = '[{"n":1,"parts":[1,2]},{"n":2,"parts":[3,4]}]'
    changed = corrected(rows, {"0-3-0": "5", "2-1-0": "9"}, removed=["0-0", "2-0"], added={0: 2})
    assert changed == '[{"n":2,"parts":[9]},{"n":5,"parts":[]}]'


def test_a_long_table_opens_at_the_page_of_its_first_error():
    marks = {(5, "n"): [{"severity": "warning", "message": "w"}], (1500, "n"): [{"severity": "error", "message": "e"}]}
    page = page_of(Sheet([{"n": n} for n in range(2000)], marks))
    assert (page.number, page.pages) == (3, 4)


def test_rows_with_keys_of_their_own_do_not_make_a_square_table():
    sheet = Sheet([{f"key{n}": n} for n in range(500)])
    assert (len(sheet.layout.tables[0].columns), len(sheet.layout.fields)) == (60, 440)


def test_the_record_of_a_correction_names_only_what_changed():
    before = {"total": Decimal("1.0"), "lines": [{"n": 1}, {"n": 2}, {"n": 3}]}
    after = {"total": Decimal("1.00"), "lines": [{"n": 2}, {"n": 3}]}
    assert list(differences(before, after)) == [("total", "1.0", "1.00"), ("lines / 1", '{"n": 1}', "nothing")]


def line(number, **changes):
    return {"sku": f"s{number}", "text": f"t{number}", "quantity": 1, "price": number, "amount": number} | changes


LINES = [line(number) for number in range(1, 501)]
ALIKE = [line(number * number % 7) for number in range(500)]


@pytest.mark.parametrize(
    ("before", "after", "places"),
    [
        (LINES, [*LINES[:399], *LINES[400:], line(900)], ["400", "500"]),
        (LINES, [*LINES[:499], line(900)], ["500", "500"]),
        (LINES, [*LINES[:399], line(401, amount=0), *LINES[401:]], ["400", "401 / amount"]),
        (LINES[:2], [line(1, quantity=2, price=3, amount=6), line(2)], ["1 / quantity", "1 / price", "1 / amount"]),
        (LINES[:4], [line(n, amount=0) for n in (1, 3, 4)], ["1 / amount", "2", "3 / amount", "4 / amount"]),
        (ALIKE, [*ALIKE[:7], *ALIKE[8:], line(900)], ["8", "500"]),
        ([line(1)] * 5, [line(1, price=2), *[line(1)] * 3, line(1, price=3)], ["1 / price", "5 / price"]),
    ],
)
def test_the_lines_of_a_correction_are_aligned(before, after, places):
    assert [each.place for each in differences(before, after)] == places


@given(*[st.lists(st.dictionaries(st.sampled_from("abc"), st.integers(0, 1)), max_size=8)] * 2)
def test_no_changed_line_is_left_out(before, after):
    pairs = list(changed_items(before, after))
    untouched = [
        [item for at, item in enumerate(items) if at not in {pair[side] for pair in pairs}]
        for side, items in enumerate((before, after))
    ]
    assert untouched[0] == untouched[1]
