"""A reading of pages is saved, and holds up no other run."""

import os
import signal
from contextlib import suppress
from datetime import timedelta

import pytest
from django.db.models import F

from ingest import pages
from ingest.models import Document, PageReading
from ingest.pages import pages_of, saved_pages_of
from ingest.uploads import new_document
from lineloop.retention import expire_all
from loops.editor.trial import try_draft
from loops.engine import fairness, queue
from loops.models import Pipeline, Run
from loops.runs.cancelling import cancel
from tests.ingest.readers.paged_files import PICTURE, pdf_of, scan_of, text, texts_of
from tests.support.pipelines import define, failure, node, row, run, submit
from tests.support.processes import eventually, family

pytestmark = pytest.mark.usefixtures("database")

LETTER = pdf_of(text("Total 119.00"))
AS_TEXT = define(node("extract", "extract", {"as": "text"}), result="extract")


@pytest.fixture
def long_scan():
    return pdf_of(*[PICTURE] * 50, picture=scan_of(text("Total 119.00")))


def status_of(submitted):
    return Run.objects.get(pk=submitted.pk).status


def test_a_reading_outlasts_its_failed_step_and_serves_trials_and_other_uploads(monkeypatch):
    failed = run(define(node("extract", "extract")), LETTER, dry_run=True)
    first = Document.objects.get()
    assert (failure(failed)[0], texts_of(saved_pages_of(first)[0])) == ("unproved_reading", ["Total 119.00"])
    monkeypatch.delattr(pages, "read_text_layers")
    trial = try_draft(row(failed).pipeline, AS_TEXT, first.pk, {})
    assert trial.outcomes["extract"].payload == run(AS_TEXT, LETTER)["result"] == {"pages": ["Total 119.00"]}


def test_retention_deletes_a_reading_with_its_document_and_leaves_that_of_another_upload():
    old, new = row(run(AS_TEXT, LETTER)), row(run(AS_TEXT, LETTER))
    Pipeline.objects.update(retention_days=1)
    ago = {column: F(column) - timedelta(days=2) for column in ("created_at", "finished_at")}
    Run.objects.filter(pk=old.pk).update(**ago)
    expire_all()
    assert [reading.pk for reading in PageReading.objects.all()] == [new.document]


def test_a_reading_by_older_code_is_replaced():
    document = new_document(LETTER)
    document.save()
    PageReading.objects.create(document=document, version=0, pages=b"\x90")
    assert (saved_pages_of(document), texts_of(pages_of(document)[0])) == ([], ["Total 119.00"])
    assert saved_pages_of(document) == pages_of(document)


def test_an_unsaved_document_is_read_and_leaves_nothing():
    assert (texts_of(pages_of(new_document(LETTER))[0]), PageReading.objects.count()) == (["Total 119.00"], 0)


def test_a_text_layer_passes_more_scans_than_a_worker_has_threads_and_cancelling_ends_the_ocr(processes, long_scan):
    scans, letter = [submit(AS_TEXT, long_scan) for _ in range(5)], submit(AS_TEXT, LETTER)
    worker = processes.start("worker")
    eventually(lambda: status_of(letter) == "completed")
    eventually(lambda: sorted(map(status_of, scans)) == ["queued"] * 3 + ["running"] * 2)
    eventually(lambda: len(family(worker.pid)) == 2)
    for scan in scans:
        cancel(scan, None)
    eventually(lambda: family(worker.pid) == [worker.pid])
    assert PageReading.objects.count() == 1


def test_a_crash_fails_only_its_step_and_the_queued_scans_get_their_turn(processes, long_scan):
    scans = [submit(AS_TEXT, long_scan) for _ in range(3)]
    worker = processes.start("worker")

    def crash_the_reader():
        for child in family(worker.pid)[1:]:
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGSEGV)
        return {status_of(scan) for scan in scans} == {"failed"}

    eventually(lambda: Run.objects.filter(status="queued", attempt__gt=0).exists())
    eventually(crash_the_reader)
    message = (
        "Reading the pages failed: its reader was ended by signal 11. The file may be damaged, or the machine short of"
        " memory."
    )
    assert {(each.error["code"], each.error["message"]) for each in Run.objects.all()} == {
        ("unreadable_document", message)
    }
    letter = submit(AS_TEXT, LETTER)
    eventually(lambda: status_of(letter) == "completed")


def test_a_scan_that_has_given_way_overtakes_no_other_pipeline(monkeypatch):
    monkeypatch.setattr(queue, "busy_threads", queue.THREADS.get)
    other = AS_TEXT | {"slug": "other"}
    scan, _, queued = submit(AS_TEXT, LETTER), submit(other, LETTER, inline=True), submit(other, LETTER)
    assert fairness.overtaking_run(str(queued.id)) == scan.id
    Run.objects.filter(pk=scan.pk).update(attempt=1)
    assert fairness.overtaking_run(str(queued.id)) is None
