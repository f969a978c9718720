from datetime import timedelta

import pytest
from django.db.models import F

from ingest.models import Document
from lineloop import retention
from lineloop.retention import expire_all
from loops.definitions.publishing import publish
from loops.models import Delivery, Download, Pass, Pipeline, Review, Run, Step
from stores.models import Entry
from tests.support.admin import staff
from tests.support.pipelines import define, loop, node, require, row, run, submit, values, work_off, write
from tests.support.processes import eventually

STORING = define(loop(), require("{{ loop.payload.item != 0 }}"), write())
ASK = node("ask", "review", value=1, editable=False)

pytestmark = pytest.mark.usefixtures("database")


def expire_after(days, **kept):
    """Set each named pipeline's retention period, let that many days pass, and apply retention."""
    for slug, retention_days in kept.items():
        Pipeline.objects.filter(slug=slug).update(retention_days=retention_days)
    Run.objects.update(**{time: F(time) - timedelta(days=days) for time in ("created_at", "started_at", "finished_at")})
    expire_all()


def test_everything_is_kept_by_default():
    run(STORING, [1])
    expire_after(10_000)
    assert (Run.objects.count(), Document.objects.count()) == (1, 1)


def test_old_runs_go_with_their_documents_and_leave_their_entries(api, monkeypatch):
    monkeypatch.setattr(retention, "_CHUNK", 2)
    old = [run(STORING, [number]) for number in range(5)]
    other = run(STORING | {"slug": "other"}, [5])
    expire_after(29, test=30)
    assert Run.objects.count() == 6
    young = run(STORING, [6])
    expire_after(2)

    assert set(Run.objects.all()) == {row(other), row(young)}
    assert {str(each.pk) for each in Document.objects.all()} == {other["document"], young["document"]}
    assert values() == [1, 2, 3, 4, 5, 6]
    assert api.request("GET", f"runs/{old[1]['id']}").status == 404
    assert api.get(f"stores/main/entries?run={old[1]['id']}")["results"][0]["value"] == 1
    assert staff("admin").get(f"/admin/stores/store/{Entry.objects.first().store_id}/change/").status_code == 200


def test_a_runs_related_records_are_deleted_with_it(api, receiver):
    file, notify = node("file", "download", value=[1], format="json"), node("notify", "callback", url=receiver.url)
    failed = run(define(loop(), require("{{ loop.payload.item != 0 }}"), file, notify, ASK), [0])
    api.post(f"runs/{failed['id']}/retry?wait=true", {"corrections": {"upload": [1]}})
    api.post(f"reviews/{Review.objects.get().pk}/approve")
    work_off()
    expire_after(2, test=1)
    assert [model for model in (Run, Step, Review, Download, Delivery, Document) if model.objects.exists()] == []


def test_the_passes_of_a_repeat_go_with_their_run():
    run(define(node("each", "repeat", times=3), write(value=1, inside="each")))
    assert Pass.objects.count() == 3
    expire_after(2, test=1)
    assert (Run.objects.count(), Pass.objects.count(), Step.objects.count(), values()) == (0, 0, 0, [1, 1, 1])


def test_unfinished_runs_and_those_with_something_to_send_stay(receiver):
    submit(STORING, [1])
    run(define(ASK), [1])
    sending = run(define(node("notify", "callback", url=receiver.url)), [1])
    expire_after(2, test=1)
    assert (sending["status"], Run.objects.count(), Document.objects.count()) == ("completed", 3, 3)


def test_children_go_with_their_parent_and_not_before():
    publish(STORING | {"slug": "part"})
    run(define(node("split", "split", source="{{ upload.payload }}", size=1, pipeline="part")), [1, 2])
    work_off()
    expire_after(2, part=1)
    assert Run.objects.count() == 3
    expire_after(2, part=None, test=1)
    assert (Run.objects.count(), Document.objects.count()) == (0, 0)


def test_a_forwarded_run_keeps_the_document_that_it_shares():
    publish(STORING | {"slug": "next"})
    run(define(node("on", "forward", pipeline="next")), [1])
    expire_after(2, test=1)
    assert Run.objects.get().pipeline.slug == "next"
    work_off()
    assert values() == [1]
    expire_after(2, next=1)
    assert not Document.objects.exists()


def test_a_late_repeat_of_an_upload_stores_nothing_twice(api):
    api.publish(STORING)
    first = api.upload([1], headers={"Idempotency-Key": "a"}).json
    expire_after(2, test=1)
    late = api.upload([1], headers={"Idempotency-Key": "a"})
    assert late.refusal == (409, "idempotency_key_expired") and first["id"] in late.json["errors"][0]["detail"]
    assert api.upload([1], "dryRun=true", headers={"Idempotency-Key": "a"}).status == 200
    assert (api.upload([2], headers={"Idempotency-Key": "b"}).status, values()) == (200, [1, 2])


def test_a_worker_applies_retention_by_itself(processes):
    run(STORING, [1])
    expire_after(2)
    Pipeline.objects.update(retention_days=1)
    processes.start("worker")
    eventually(lambda: not Run.objects.exists(), seconds=120)
    assert values() == [1]


def test_the_key_of_a_reverted_run_is_refused_before_and_after_retention(api, receiver):
    api.publish(define(loop(), write(), node("pay", "callback", url=receiver.url)))
    once = {"Idempotency-Key": "a"}
    api.post(f"runs/{api.upload([1], headers=once).json['id']}/revert")
    assert api.upload([1], headers=once).refusal == (409, "run_reverted")
    expire_after(2, test=1)
    assert not Run.objects.exists()
    assert api.upload([1], headers=once).refusal == (409, "run_reverted")
    assert (api.upload([1], headers={"Idempotency-Key": "b"}).status, values()) == (200, [1])
