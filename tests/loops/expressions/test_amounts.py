from decimal import Decimal as D

import pytest
from babel.numbers import format_decimal
from hypothesis import given
from hypothesis import strategies as st

from loops.expressions.amounts import decimal_mark_of_locale, is_ambiguous, marks_shown, read_amount
from loops.expressions.locales import Ambiguous, Unreadable


@pytest.mark.parametrize(
    ("text", "digits"),
    [
        ("19.90", "19.90"), ("27,80", "27.80"), ("1.234,56", "1234.56"), ("1,234.56", "1234.56"), ("0,125", "0.125"),
        ("3\u202f038,14 EUR", "3038.14"), ("1'234.50", "1234.50"), ("12,34,567.00", "1234567.00"), ("100.", "100"),
        ("$-1,136.16", "-1136.16"), ("(12.50)", "-12.50"), ("12.50-", "-12.50"), ("\u22125", "-5"), ("+.5", "0.5"),
        ("12,- €", "12"), ("Fr. 12.50", "12.50"), ("R$ 5,00", "5.00"), ("1.234.567", "1234567"), ("1.234", "1.234"),
        ("\uff11\uff12\uff0e\uff15", "12.5"), ("1.5E-3", "0.0015"), ("US$ 5", "5"),
        ("12345678901234567890123", "12345678901234567890123"),
    ],
)  # fmt: skip
def test_an_amount_keeps_its_digits_however_it_is_written(text, digits):
    assert str(read_amount(text)) == digits


@pytest.mark.parametrize(
    "text",
    [
        "",
        "-",
        "NaN",
        "12k",
        "12 CR",
        "1,5 M€",
        "12 K$",
        "250 T€",
        "MUS$ 12",
        "5 L₹",
        "99¢",
        "19%",
        "1,23,4",
        "1,234,56",
        "1.234.56",
        "1.234,567,89",
        "1.2.2026",
        "1 2",
        "--5",
        "(5",
        "5-6",
        "1e999",
        "9" * 101,
    ],
)
def test_anything_else_is_unreadable(text):
    with pytest.raises(Unreadable):
        read_amount(text)


@pytest.mark.parametrize("mark", [None, ".", ","])
@pytest.mark.parametrize("text", ["1.234,-", "1,234.-", "1.234,-- €", "Fr. 1.234.\N{EN DASH}"])
def test_a_dash_for_the_cents_proves_a_whole_number(text, mark):
    assert (str(read_amount(text, mark)), is_ambiguous(text)) == ("1234", False)


def test_the_decimal_mark_settles_only_what_is_ambiguous():
    assert [read_amount(text, ",") for text in ("1,234", "1.234", "12.50")] == [D("1.234"), 1234, D("12.5")]
    assert [read_amount(text, ".") for text in ("1,234", "1.234", "12,50")] == [1234, D("1.234"), D("12.5")]
    with pytest.raises(Ambiguous, match="locale"):
        read_amount("$1,234")


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("2,50", ","),
        ("2.50", "."),
        ("1.234.567", ","),
        ("1,234,567", "."),
        ("0.125", "."),
        ("1,234", ""),
        ("1 234", ""),
        ("a,b", ""),
    ],
)
def test_an_amount_may_prove_the_decimal_mark(text, marks):
    assert marks_shown([text]) == set(marks)


@given(
    st.decimals(-(10**9), 10**9, places=3) | st.integers(-(10**7), 10**7).map(D),
    st.sampled_from(["en_US", "de_DE", "fr_FR", "en_IN", "sv_SE"]),
)
def test_what_a_locale_writes_is_read_back(number, locale):
    text, mark = format_decimal(number, locale=locale), decimal_mark_of_locale(locale)
    assert read_amount(text, mark) == number
    assert marks_shown([text]) <= {mark}
    assert is_ambiguous(text) == (read_amount(text, ".") != read_amount(text, ","))
