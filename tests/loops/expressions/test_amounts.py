from decimal import Decimal as D

import pytest
from babel.numbers import format_currency, format_decimal
from hypothesis import given
from hypothesis import strategies as st

from loops.expressions.amounts import (
    decimal_mark_of_locale,
    evident_decimal_marks,
    is_ambiguous,
    read_amount,
    read_local_amount,
)
from loops.expressions.dates import read_date
from loops.expressions.locales import Ambiguous, Unreadable, country_mistaken_for_locale
from loops.expressions.typed import read_cell
from tests.loops.expressions.test_expressions import evaluate


@pytest.mark.parametrize(
    ("text", "digits"),
    [
        ("19.90", "19.90"), ("27,80", "27.80"), ("1.234,56", "1234.56"), ("1,234.56", "1234.56"), ("0,125", "0.125"),
        ("3\u202f038,14 EUR", "3038.14"), ("1'234.50", "1234.50"), ("12,34,567.00", "1234567.00"), ("100.", "100"),
        ("$-1,136.16", "-1136.16"), ("(12.50)", "-12.50"), ("12.50-", "-12.50"), ("\u22125", "-5"), ("+.5", "0.5"),
        ("12,- €", "12"), ("Fr. 12.50", "12.50"), ("R$ 5,00", "5.00"), ("1.234.567", "1234567"), ("1.234", "1.234"),
        ("\uff11\uff12\uff0e\uff15", "12.5"), ("1.5E-3", "0.0015"), ("US$ 5", "5"),
        ("12€50", "12.50"), ("-1.234 € 05", "-1234.05"), ("(1 234€50)", "-1234.50"), ("1,234£50", "1234.50"),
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
        "12€5",
        "12€500",
        "12,5€50",
        "12.50€50",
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
        ("12€50", ""),
    ],
)
def test_an_amount_may_prove_the_decimal_mark(text, marks):
    assert evident_decimal_marks([text]) == set(marks)


@given(
    st.decimals(-(10**9), 10**9, places=3) | st.integers(-(10**7), 10**7).map(D),
    st.sampled_from(["en_US", "de_DE", "fr_FR", "en_IN", "sv_SE"]),
)
def test_what_a_locale_writes_is_read_back(number, locale):
    text, mark = format_decimal(number, locale=locale), decimal_mark_of_locale(locale)
    assert read_amount(text, mark) == number
    assert evident_decimal_marks([text]) <= {mark}
    assert is_ambiguous(text) == (read_amount(text, ".") != read_amount(text, ","))


@pytest.mark.parametrize(
    ("text", "locale", "shown", "digits"),
    [
        ("1.795", "fr_CH", "", "1.795"), ("1,795", "fr_CH", "", "1.795"), ("1.795", "de_AT", "", "1795"),
        ("1.795", "sv_SE", ".", "1.795"), ("1,250", "de_CH", ",", "1.250"), ("1.250 €", None, ",", "1250"),
        ("1.250", "DE", "", "1250"), ("1.250", "ca", "", "1250"), ("12.50", "CA", "", "12.50"),
        ("-1.250", None, "", "-1.250"),
    ],
)  # fmt: skip
def test_a_lone_mark_is_settled_by_the_locale_or_the_other_figures(text, locale, shown, digits):
    assert str(read_local_amount(text, locale, set(shown))) == digits


@pytest.mark.parametrize(
    ("text", "locale", "shown"),
    [
        ("1.795", "sv_SE", ""), ("1.795", "sv_SE", ","), ("1,250", "de_CH", ""), ("1.250", "de_DE", "."),
        ("1.250", "en_US", ","), ("1.250", None, ".,"), ("1.250 €", None, ""), ("EUR 1.250", None, ""),
        ("1.250", "CA", ""), ("1,250", "SG", ""),
    ],
)  # fmt: skip
def test_a_lone_mark_that_nothing_settles_is_refused(text, locale, shown):
    with pytest.raises(Ambiguous, match="locale"):
        read_local_amount(text, locale, set(shown))


@given(
    st.decimals(-9999, 9999, places=3) | st.integers(-(10**6), 10**6).map(D),
    st.sampled_from(["en_US", "de_DE", "de_AT", "de_CH", "fr_CH", "sv_SE", "pt_BR", "nl_NL"]),
)
def test_money_is_read_back_under_the_locale_that_wrote_it(number, locale):
    text = format_currency(number, "EUR", "#,##0.### ¤", locale=locale, currency_digits=False)
    assert read_local_amount(text, locale) == number


def test_a_country_is_no_locale():
    assert "en_CA" in country_mistaken_for_locale("CA")
    assert "en_GB" in country_mistaken_for_locale("UK")
    assert read_date("25/03/2026", "SG") == "2026-03-25"
    with pytest.raises(Ambiguous, match="en_SG"):
        read_date("03/04/2026", "SG")


@pytest.mark.parametrize("locale", ["de_CH", "CA"])
def test_a_typed_comma_that_the_locale_does_not_explain_is_refused(locale):
    with pytest.raises(Ambiguous):
        read_cell("1,250", "number", locale)


@pytest.mark.parametrize("text", ["5.00 CR", "£5.00Dr", "CR 5"])
def test_a_credit_or_debit_is_refused_with_an_expression_that_settles_it(text):
    with pytest.raises(Unreadable, match="convention") as raised:
        read_amount(text)
    expression = str(raised.value)[str(raised.value).index("{{") :]
    assert evaluate(expression, amount=text) == (-5 if "CR" in text else 5)
