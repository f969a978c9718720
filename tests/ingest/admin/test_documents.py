import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from ingest.models import Document
from loops.definitions.publishing import publish
from loops.models import Pipeline, Run
from stores.values.codec import encode
from tests.support.admin import invoice, invoice_pipeline, staff, uploaded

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
