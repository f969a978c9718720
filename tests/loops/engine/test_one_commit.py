"""A short upload that is waited for is evaluated first, and saved in one transaction."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import OperationalError, connection
from django.urls import reverse

from common.sql import query
from ingest.models import Document
from loops.engine import committer, one_commit, watchdog
from loops.engine.runner import RUN_PAGE
from loops.models import Delivery, Run
from tests.ingest.readers.test_workbooks import book
from tests.loops.engine.random_pipelines import RandomPipeline
from tests.loops.engine.test_any_pipeline import ending, items
from tests.support.pipelines import define, fill, loop, node, read, require, run, stored, values, write

HEADER = write("header", "{{ upload.payload | length }}", "header", None)


def transactions(*tables):
    """Count the transactions that have written these tables' current rows."""
    rows = " UNION ".join(f"SELECT xmin::text FROM {table}" for table in tables)
    return len(query(rows))


def used_one_commit():
    return transactions("ingest_document", "loops_run", "loops_step") == 1


@pytest.mark.parametrize("commit", ["step", "run"])
def test_the_document_its_history_its_entries_and_its_outputs_commit_together(api, receiver, commit):
    api.publish(define(HEADER, loop(), write(), node("tell", "callback", url=receiver.url), commit=commit))
    answer = api.upload([7, 8])
    assert (answer.status, answer.json["committed"], values()) == (200, 3, [2, 7, 8])
    assert transactions("ingest_document", "loops_run", "loops_step", "stores_entry", "loops_delivery") == 1
    assert (api.get(f"runs/{answer.json['id']}"), Delivery.objects.count()) == (answer.json, 1)


def test_a_failure_keeps_the_earlier_steps_writes_and_can_be_retried(api):
    gate = read(store="gate"), require("{{ read.payload.found }}")
    api.publish(define(HEADER, loop(), *gate, write(), stores=["main", "gate"]))
    failed = api.upload([7, 8])
    assert (failed.status, values(), used_one_commit()) == (422, [2], True)
    fill(("k", True), store="gate")
    assert (api.post(f"runs/{failed.json['id']}/retry?wait=true").status, values()) == (200, [2, 7, 8])


def pipelines_without_a_repeat():
    seeds = (seed for seed in range(200) if all(each.kind != "repeat" for each in RandomPipeline(seed).blocks))
    return [seed for seed, _ in zip(seeds, range(16), strict=False)]


def test_random_pipelines_end_as_they_do_under_a_lease(api, monkeypatch):
    ran, try_once = [], one_commit._OnlyCommitter._insert_steps
    monkeypatch.setattr(one_commit._OnlyCommitter, "_insert_steps", lambda *given: ran.append(1) or try_once(*given))
    for seed in pipelines_without_a_repeat():
        leased = run(RandomPipeline(seed).definition(f"a{seed}"), items(seed))
        api.publish(RandomPipeline(seed).definition(f"b{seed}"))
        assert ending(api.upload(items(seed), slug=f"b{seed}").json, f"b{seed}") == ending(leased, f"a{seed}"), seed
    # The others have steps after their failure.
    assert 3 < len(ran) < 16


@pytest.mark.parametrize(("point", "is_repeated"), [("before_commit", True), ("after_commit", False)])
def test_a_connection_that_is_lost_around_the_commit_stores_the_run_once(api, monkeypatch, point, is_repeated):
    api.publish(define(loop(), write()))
    armed = {point}

    def strike(name):
        if name in armed:
            armed.clear()
            raise OperationalError

    monkeypatch.setattr(committer, "fault_point", strike)
    answer = api.upload([1, 2])
    assert (answer.status, answer.json["committed"], values()) == (200, 2, [1, 2])
    assert (Run.objects.count(), Document.objects.count(), used_one_commit()) == (1, 1, not is_repeated)


def test_a_run_that_computes_for_long_gets_a_row_so_that_it_can_be_seen_and_cancelled(api, monkeypatch):
    api.publish(define(loop(), write()))
    monkeypatch.setattr(watchdog, "_CHECK_SECONDS", 0)
    assert (api.upload([1, 2]).status, values(), used_one_commit()) == (200, [1, 2], False)


def test_a_binary_document_gets_a_row_before_it_is_read(api):
    api.publish(define(node("extract", "extract")))
    answer = api.upload(book(Prices=[["sku", "price"], ["A", 1]]), headers={"Content-Type": "file/any"})
    assert (answer.status, used_one_commit()) == (200, False)


def test_simultaneous_uploads_cannot_overspend_a_budget(api):
    spent = read("spent", inside=None, operation="sum")
    fits = require("{{ read.payload.value + upload.payload <= 100 }}", inside=None)
    api.publish(define(spent, fits, write("spent", "{{ upload.payload }}", inside=None)))

    def upload(_):
        try:
            return api.upload(30).status
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as clients:
        assert sorted(clients.map(upload, range(8))) == [200] * 3 + [422] * 5
    assert stored() == [("spent", 30)] * 3


def test_the_address_of_a_run_is_its_page():
    assert RUN_PAGE.format("ID") == reverse("admin:loops_run_change", args=["ID"])
