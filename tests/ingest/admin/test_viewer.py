import io

import pytest
from django.contrib.auth.models import Permission
from PIL import Image

from ingest.admin.picked_words import choices_for
from ingest.readers.pages.words import Box, Word
from loops.expressions.locales import Unreadable
from loops.expressions.typed import read_cell
from tests.support.admin import staff, uploaded
from tests.support.pipelines import define, node
from tests.support.readings import fix_reading, invoice_pdf

REVIEWED = define(node("extract", "extract"), node("review", "review", value="{{ extract.payload }}"))


def meanings(text, field_type, locale=None, others=""):
    """List the values that the field would get from each choice, once the form is sent."""
    page = [Word(each, Box(0, 0, 1, 1), Box(0, 0, 1, 1)) for each in f"{text} {others}".split()]
    return [str(read_cell(each.text, each.kind, locale)) for each in choices_for(text, field_type, locale, page)]


@pytest.mark.parametrize(
    ("picked", "expected"),
    [
        (("1.234,56 €", "number"), ["1234.56"]),
        (("1 234,56", "number", "en_US"), ["1234.56"]),
        (("Total: $1,234.50,", "number"), ["1234.50"]),
        (("12,50-", "number"), ["-12.50"]),
        (("19%", "number"), ["19"]),
        (("3 Stk.", "number"), ["3"]),
        (("1.234", "number"), ["1234", "1.234"]),
        (("1.234", "number", "de_DE", "9,50 25.03.2026"), ["1234"]),
        (("1,234", "number", "de_DE"), ["1.234"]),
        (("1,234", "number", "de_DE", "9.50"), ["1234", "1.234"]),
        (("25.03.2026", "date", "en_US"), ["2026-03-25"]),
        (("Datum: 5. März 2026", "date"), ["2026-03-05"]),
        (("03/04/2026", "date"), ["2026-03-04", "2026-04-03"]),
        (("03/04/2026", "date", "en_GB"), ["2026-04-03"]),
        (("03/04/2026", "date", "en_US", "25/03/2026"), ["2026-03-04", "2026-04-03"]),
        (("€", "currency"), ["EUR"]),
        (("0017,", "text"), ["0017"]),
        (("12,50", ""), ["12.50", "12,50"]),
    ],
)
def test_picked_words_become_the_value_or_a_choice_of_values(picked, expected):
    assert meanings(*picked) == expected


@pytest.mark.parametrize(
    "picked",
    [("Total", "number"), ("12 CR", "number"), ("12 M", "number"), ("1,00 2,00", "number"), ("25.03.2026", "number"),
     ("31.02.2026", "date"), ("March 2026", "date"), ("$", "currency"), ("yes", "boolean")],
)  # fmt: skip
def test_words_that_do_not_fit_the_field_are_refused(picked):
    with pytest.raises(Unreadable):
        meanings(*picked)


def test_pages_and_their_words_are_for_those_who_may_see_the_document(database, monkeypatch):
    fix_reading(monkeypatch)
    owner, other = staff("uploader"), staff("uploader", "other")
    other.user.user_permissions.add(Permission.objects.get(codename="view_review"))
    run = uploaded(REVIEWED, invoice_pdf(), owner.user)
    page = f"/admin/ingest/document/{run.document}/pages/1"
    for url in (f"{page}.png?large", f"{page}/words/", f"{page}/pick/?words=0"):
        assert [client.get(url).status_code for client in (owner, other)] == [200, 404]
    review = other.get(f"/admin/loops/review/{run.reviews.get().pk}/change/")
    assert review.status_code == 200 and 'id="viewer"' not in review.text
    for query in ("", "words=999", "words=-1", "words=0&locale=nowhere", "words=" + ",".join("0" * 301)):
        assert owner.get(f"{page}/pick/?{query}").status_code == 400


def test_the_pages_of_a_file_that_was_not_read_are_shown_without_words(database):
    client, file = staff("reviewer"), io.BytesIO()
    Image.new("L", (40, 60)).save(file, "TIFF", save_all=True, append_images=[Image.new("L", (60, 40))])
    run = uploaded(define(node("review", "review", value=1)), file.getvalue())
    assert client.get(f"/admin/loops/review/{run.reviews.get().pk}/change/").text.count('class="page"') == 2
    page = f"/admin/ingest/document/{run.document}/pages/2"
    assert Image.open(io.BytesIO(client.get(f"{page}.png").content)).size == (60, 40)
    assert client.get(f"{page}/words/").json() == {"words": []}
