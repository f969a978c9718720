from datetime import date

import pytest
from babel.dates import format_date
from hypothesis import given
from hypothesis import strategies as st

from loops.expressions.dates import possible_date_orders, read_date
from loops.expressions.locales import Ambiguous, Unreadable


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-14", "2026/3/14", "20260314", "2026-03-14T23:59:59-11:00", "2026-03-14Z", "14.03.2026", "3/14/2026",
        "14-Mar-26", "14MAR2026", "Saturday, March 14th, 2026", "14. März 2026", "14 de marzo de 2026", "2026年3月14日",
        "3/14/2026 4:49 PM",
    ],
)  # fmt: skip
def test_a_date_with_one_reading_needs_no_locale(text):
    assert read_date(text) == "2026-03-14"


@pytest.mark.parametrize("text", ["", "soon", "2026-02-30", "2026-14-03", "March 2026", "46095", "1/2/3/4", "1" * 500])
def test_anything_else_is_unreadable(text):
    with pytest.raises(Unreadable, match="not a date"):
        read_date(text)


def test_a_locale_is_followed_strictly_except_by_iso_dates():
    assert [read_date("03/04/2026", locale) for locale in ("en_US", "en_GB")] == ["2026-03-04", "2026-04-03"]
    assert read_date("2026-03-04", "de_DE") == "2026-03-04"
    with pytest.raises(Unreadable, match="en_US"):
        read_date("14/03/2026", "en_US")
    with pytest.raises(Ambiguous, match="locale"):
        read_date("03/04/2026")


def test_other_dates_settle_the_order_unless_they_contradict_each_other():
    assert read_date("03/04/2026", orders=possible_date_orders(["14/03/2026", "2026-01-02", "none"])) == "2026-04-03"
    with pytest.raises(Ambiguous):
        read_date("03/04/2026", orders=possible_date_orders(["14/03/2026", "03/14/2026"]))


@given(
    st.dates(date(1970, 1, 1), date(2068, 12, 31)),
    st.sampled_from(["en_US", "en_GB", "de_DE", "fr_FR", "es_ES", "it_IT", "nl_NL", "sv_SE", "pl_PL"]),
    st.sampled_from(["short", "medium", "long"]),
)
def test_what_a_locale_writes_is_read_back(day, locale, length):
    assert read_date(format_date(day, length, locale), locale) == day.isoformat()
