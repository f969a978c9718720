"""Uploading, previewing and downloading documents in the admin."""

import io
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from PIL import Image
from pypdf import PdfWriter

from common.values.cells import workbook
from common.values.codec import encode
from ingest.models import Document
from loops.definitions.publishing import publish
from loops.models import Pipeline, Run
from loops.runs.reverting import revert
from tests.ingest.readers.old_workbooks import html, xls, xml_2003
from tests.support.admin import invoice, invoice_pipeline, run_url, staff, uploaded
from tests.support.pipelines import work_off

ADD = "/admin/ingest/document/add/"


@pytest.fixture
def uploader(database):
    publish(invoice_pipeline())
    return staff("uploader")


def json_file(name, content):
    return SimpleUploadedFile(name, content, "application/json")


def test_without_scripts_the_form_takes_many_files_and_names_those_that_it_refuses(uploader):
    files = [json_file("a.json", encode(invoice())), json_file("empty.json", b""), json_file("b.json", b"{}")]
    page = uploader.post(
        ADD, {"pipeline": Pipeline.objects.get().pk, "files": files, "dry_run": "on"}, follow=True
    ).text
    assert "empty.json: The file is empty." in page
    assert sorted(Document.objects.values_list("filename", flat=True)) == ["a.json", "b.json"]
    assert set(Run.objects.values_list("user", "dry_run")) == {(uploader.user.pk, True)}


def test_a_file_that_is_sent_again_after_its_run_was_reverted_is_refused(uploader, api):
    def send():
        form = {"pipeline": Pipeline.objects.get().pk, "files": json_file("a.json", encode(invoice())), "key": "a"}
        return uploader.post(ADD, form, follow=True).text

    send()
    work_off()
    api.post(f"runs/{Run.objects.get().id}/revert")
    assert "which is reverted" in send()
    assert Run.objects.count() == 1


def test_a_form_without_a_file_or_a_pipeline_says_so(uploader):
    assert "Choose a file." in uploader.post(ADD, {"pipeline": Pipeline.objects.get().pk}).text
    assert "required" in uploader.post(ADD, {"files": json_file("a.json", b"{}")}).text
    assert not Run.objects.exists()


def test_an_uploader_is_told_the_outcomes_of_their_own_runs_only(uploader):
    own, other = uploaded(invoice_pipeline(), invoice(), uploader.user), uploaded(invoice_pipeline(), invoice())
    answer = uploader.get(f"{ADD}outcomes/", {"run": [own.pk, other.pk]}).json()
    assert [(run["id"], run["sentence"]) for run in answer["runs"]] == [
        (str(own.pk), "Completed. 4 entries were stored.")
    ]


@pytest.mark.parametrize("name", ["page.html", "picture.svg"])
def test_an_uploaded_file_is_never_served_as_a_page(uploader, name):
    content = b"<html><script>alert(1)</script></html>"
    run = uploaded(invoice_pipeline(), content, uploader.user, name)
    answer = uploader.get(f"/admin/ingest/document/{run.document}/content/")
    assert answer.content == content
    assert answer.headers["Content-Type"] == "application/octet-stream"
    assert answer.headers["Content-Disposition"] == f'attachment; filename="{name}"'
    assert answer.headers["X-Content-Type-Options"] == "nosniff"
    preview = uploader.get(f"/admin/ingest/document/{run.document}/preview/").text
    assert "&lt;script&gt;alert(1)" in preview
    assert "<script>" not in preview


def test_a_pdf_is_shown_as_pictures_and_a_workbook_as_a_table(uploader):
    def pages_of(content):
        return f"/admin/ingest/document/{uploaded(invoice_pipeline(), content, uploader.user).document}"

    writer, file = PdfWriter(), io.BytesIO()
    writer.add_blank_page(14_000, 7_000)
    writer.write(file)
    pdf = pages_of(file.getvalue())
    assert f'src="{pdf}/pages/1.png"' in uploader.get(f"{pdf}/preview/").text
    assert Image.open(io.BytesIO(uploader.get(f"{pdf}/pages/1.png").content)).size == (1600, 800)
    assert uploader.get(f"{pdf}/pages/2.png").status_code == 404
    assert "&lt;b&gt;Bolt" in uploader.get(pages_of(workbook([["name", "n"], ["<b>Bolt", 1]])) + "/preview/").text


@pytest.mark.parametrize("content", [b"%PDF-1.7 cut short", b"PK\3\4 cut short", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"])
def test_a_file_that_cannot_be_shown_is_offered_for_download(uploader, content):
    run = uploaded(invoice_pipeline(), content, uploader.user)
    assert "cannot be shown here" in uploader.get(f"/admin/ingest/document/{run.document}/change/").text


@pytest.mark.parametrize("save", [xls, xml_2003, lambda sheets: html(sheets["May"])])
def test_a_table_is_shown_with_all_its_rows_even_if_extract_would_refuse_it(uploader, save):
    rows = [["<b>Bolt", 1], ["Total", 9]]
    run = uploaded(invoice_pipeline(), save({"May": rows, "June": rows}), uploader.user)
    preview = uploader.get(f"/admin/ingest/document/{run.document}/preview/").text
    assert [text for text in ("<table", "&lt;b&gt;Bolt", "Total") if text not in preview] == []


def test_a_file_that_was_stored_before_gets_a_hint(uploader):
    def hints():
        form = {"pipeline": Pipeline.objects.get().pk, "files": json_file("b.json", encode(invoice())), "dry_run": "on"}
        return uploader.post(ADD, form, headers={"Accept": "application/json"}).json()["duplicates"]

    # An uploader learns nothing of the runs of others.
    uploaded(invoice_pipeline(), invoice())
    assert hints() == []
    own = uploaded(invoice_pipeline(), invoice(), uploader.user)
    [hint] = hints()
    assert hint["url"] == run_url(own) and hint["text"].endswith("4 entries were stored.")
    revert(own, None, "")
    assert hints() == []


def test_a_file_is_held_back_only_if_it_would_be_stored_twice_by_one_pipeline(uploader):
    def starts_a_run(slug, key, **more):
        pipeline = publish(invoice_pipeline() | {"slug": slug}).version.pipeline
        form = {"pipeline": pipeline.pk, "files": json_file("a.json", encode(invoice())), "key": key}
        answer = uploader.post(ADD, form | {"ask_first": "true", **more}, headers={"Accept": "application/json"})
        return bool(answer.json()["runs"])

    assert starts_a_run("one", "first") and starts_a_run("one", "first")
    assert starts_a_run("two", "second") and starts_a_run("one", "third", dry_run="on")
    assert not starts_a_run("one", "fourth")
    assert starts_a_run("one", "fourth", ask_first="false")


def test_reverted_and_dry_runs_do_not_look_stored(uploader):
    reverted, dry = (uploaded(invoice_pipeline(), invoice(), uploader.user, dry_run=each) for each in (False, True))
    revert(reverted, None, "")
    page = uploader.get(f"/admin/ingest/document/{reverted.document}/change/").text
    assert re.findall('class="status (.*?)"', page) == ["reverted", "completed dry"]
    answer = uploader.get(f"{ADD}outcomes/", {"run": [reverted.pk, dry.pk]}).json()
    assert sorted(run["label"] for run in answer["runs"]) == ["dry run completed", "reverted"]
