"""A correction discards nobody's earlier edits unasked."""

from loops.runs.retrying import retry
from loops.runs.reviewing import approve
from tests.support.admin import invoice, invoice_pipeline, reviewed_pipeline, run_url, send_sheet, staff, uploaded
from tests.support.pipelines import work_off


def test_correcting_the_upload_asks_before_it_discards_the_corrections_of_extract(database):
    client, run = staff("reviewer"), uploaded(invoice_pipeline(), invoice(bad=(1, 2, 3)))
    for user, corrections in (("ann", (2, 3)), ("bob", (3,)), ("eve", None)):
        retry(run, staff("admin", user).user, corrections and {"extract": invoice(bad=corrections)})
        work_off()
    assert "discards" not in client.get(run_url(run, "correct/?node=extract")).text

    url = run_url(run, "correct/?node=upload")
    page = send_sheet(client, url, {"0-2-4": "12.31"}).text
    assert "discards what bob changed in extract" in page and "Nothing was retried" in page and "12.31" in page
    assert page.count("<del>13.20</del> → <ins>12.30</ins>") == 2
    assert run.retries().count() == 3
    send_sheet(client, url, {"0-2-4": "12.31"}, discard="on")
    assert list(run.retries().last().corrections) == ["upload"]


def test_correcting_extract_asks_before_it_discards_a_reviewers_edits(database):
    client, run = staff("reviewer"), uploaded(reviewed_pipeline(), invoice(1))
    edited = invoice(1)
    edited["lineItems"][0]["sku"] = ""
    approve(run.reviews.get(), staff("admin", "ann").user, edited)
    work_off()
    url = run_url(run, "correct/?node=extract")
    assert "discards what ann changed in review" in send_sheet(client, url, {"0": "8"}).text
    # A retry without changes discards nothing.
    assert send_sheet(client, url).status_code == 302
