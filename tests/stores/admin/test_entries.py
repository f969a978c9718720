from decimal import Decimal

import pytest

from loops.runs.reverting import revert
from tests.support.admin import invoice, invoice_pipeline, run_url, staff, uploaded
from tests.support.pipelines import fill

ENTRIES = "/admin/stores/store/main/entries/"


@pytest.fixture
def viewer(database):
    return staff("viewer")


def listed(client, url=ENTRIES, **query):
    return [(entry.key, entry.value) for entry, _ in client.get(url, query).context["rows"]]


def test_a_search_gives_the_newest_entry_of_each_key_that_starts_so_in_any_usual_case(viewer):
    fill(("AB-1", 1), ("AB-1", 2), ("ab-2", 3), ("AC", 4), ("A%", 5), ("XAB", 6))
    fill(("AB-9", 7), store="other")
    assert listed(viewer, q=" ab") == [("AB-1", 2), ("ab-2", 3)]
    assert listed(viewer, q="A%") == [("A%", 5)]


def test_pages_of_keys_and_of_entries_miss_none(viewer):
    pairs = [(f"k{number:03}", number) for number in range(130)]
    fill(*pairs)
    assert listed(viewer, q="k") + listed(viewer, q="k", after="k099") == pairs
    last = viewer.get(ENTRIES).context["last"]
    assert listed(viewer) + listed(viewer, before=last.position) == pairs[::-1]


def test_a_keys_history_keeps_its_digits_and_charts_the_chosen_number(viewer):
    long = 12345678901234567890123
    fill(*(("a b", {"id": long, "price": Decimal(price)}) for price in ("1.10", "3.10", "2.10")), ("a", 9))
    page = viewer.get(ENTRIES, {"key": "a b", "field": "price"})
    assert [(point.x, point.y) for point in page.context["chart"].points] == [
        ("0.00", "100.00"),
        ("50.00", "0.00"),
        ("100.00", "50.00"),
    ]
    assert f">{long}<" in page.text
    assert ">1.10<" in page.text


def test_entries_of_one_batch_do_not_hide_each_other_in_the_chart(viewer):
    fill(("a", 1), ("a", 2))
    fill(("a", 3))
    assert [point.x for point in viewer.get(ENTRIES, {"key": "a"}).context["chart"].points] == [
        "0.00",
        "50.00",
        "100.00",
    ]


def test_an_entry_leads_to_its_line_and_its_document(viewer):
    run = uploaded(invoice_pipeline(), invoice())
    [(entry, _)] = viewer.get("/admin/stores/store/prices/entries/", {"key": "SKU-3"}).context["rows"]
    page = viewer.get(run_url(run, f"entries/{entry.store_id}/{entry.position}/"), follow=True)
    assert page.context["panel"]["pager"]["line"] == 3
    assert viewer.get(run_url(run, "document/"), follow=True).context["document"].pk == run.document


def test_an_entry_that_has_outlived_its_run_has_no_link_to_it(viewer):
    run, url = uploaded(invoice_pipeline(), invoice(1)), "/admin/stores/store/prices/entries/"
    link = run_url(run, "")
    assert link in viewer.get(url).text
    run.delete()
    assert link not in viewer.get(url).text
    assert "no longer kept" in viewer.get(url).text


def test_reverted_entries_are_listed_only_when_asked_for(viewer):
    revert(uploaded(invoice_pipeline(), invoice(1)), None, "Wrong")
    url = "/admin/stores/store/prices/entries/"
    assert listed(viewer, url) == listed(viewer, url, q="sku") == []
    assert len(listed(viewer, url, reverted="on")) == len(listed(viewer, url, q="sku", reverted="on")) == 1


@pytest.mark.parametrize("query", [{"q": "\0"}, {"key": "\0"}, {"run": "x"}, {"before": "9" * 30}])
def test_a_mangled_address_gets_a_message(viewer, query):
    fill(("a", 1))
    assert "errorlist" in viewer.get(ENTRIES, query).text
