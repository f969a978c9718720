import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loops.expressions.folding import fold_text
from tests.loops.expressions.test_expressions import evaluate


@pytest.mark.parametrize(
    "spellings",
    [
        ["R-1", "R\N{EN DASH}1", "R\N{MINUS SIGN}1", "r 01", "R1", " R\N{NO-BREAK SPACE}- 001.", "R\u200b1"],
        ["2026-001", "2026/1", "2026 - 01", "\uff12\uff10\uff12\uff16\uff0d\uff11"],
        ["7", "\N{ARABIC-INDIC DIGIT ZERO}\N{ARABIC-INDIC DIGIT SEVEN}"],
        ["Müller GmbH", "Mu\u0308ller GmbH", "MULLER G.m.b.H."],
        ["Großhandel Søren Łoś", "GROSSHANDEL SOREN LOS"],
        ["İzmir", "IZMIR", "\N{LATIN SMALL LETTER DOTLESS I}zmir"],
        ["Οδός", "ΟΔΟΣ"],
        ["0", "000"],
    ],
)
def test_spellings_of_one_text_are_equal(spellings):
    assert len(set(map(fold_text, spellings))) == 1


def test_different_texts_stay_different():
    texts = ["1-12", "11-2", "112", "R-10", "R-1", "R-101", "R-0", "R", "C++", "C", ""]
    texts += ["Ромашка", "Лютик", "東京", "京都", "ガス", "カス", "कुल", "कल"]
    assert len(set(map(fold_text, texts))) == len(texts)


def test_the_filter_takes_numbers_and_null():
    assert evaluate("{{ [7, '007', null] | map('fold') }}") == ["7", "7", None]


@given(st.text(st.characters(max_codepoint=0x52F)), st.sampled_from(["NFC", "NFD"]))
def test_unicode_form_and_folding_again_change_nothing(text, form):
    assert fold_text(unicodedata.normalize(form, text)) == fold_text(text) == fold_text(fold_text(text))
