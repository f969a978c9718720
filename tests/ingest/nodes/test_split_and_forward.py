from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from django.db import connection

from common.exceptions import Conflict
from common.sql import query
from common.transactions import write_transaction
from common.values.codec import encode
from ingest.nodes import split
from loops.definitions.publishing import publish
from loops.engine import runner
from loops.models import Run
from loops.runs.cancelling import cancel
from loops.runs.retrying import retry
from loops.runs.reverting import revert
from stores.locks import lock_stores
from stores.models import Store
from tests.support.api import Api
from tests.support.pipelines import (
    compute,
    define,
    failure,
    faults,
    fill,
    link,
    loop,
    node,
    read,
    require,
    reread,
    row,
    run,
    statuses,
    step,
    values,
    warnings,
    work_off,
    write,
)
from tests.support.processes import eventually

pytestmark = pytest.mark.usefixtures("database")

ECHO = define(slug="child", result="upload")
# It fails on a key that the Store has.
STORE = define(loop("{{ upload.payload.items }}"), write(key="{{ loop.payload.item }}", ifExists="fail"), slug="child")


def parts(**config):
    usual = {"source": "{{ upload.payload }}", "pipeline": "child"} | ({} if "groupBy" in config else {"size": 2})
    return node("parts", "split", usual | config)


def onward(**config):
    return node("on", "forward", {"pipeline": "child"} | config)


def settle(child, definition, document):
    publish(child)
    started = run(definition, document)
    work_off()
    return reread(started)


def test_a_size_can_be_an_expression():
    definition = define(parts(size="{{ upload.payload[0] }}"), result="parts")
    assert len(settle(ECHO, definition, [2, 0, 0])["result"]["runs"]) == 2
    assert failure(settle(ECHO, definition, [Decimal("1.5")]))[0] == "expression_error"


def test_each_part_gets_a_run_and_the_results_come_in_order():
    done = settle(ECHO, define(parts(), result="parts"), [1, Decimal("2.50"), 3])
    assert encode([child["result"] for child in done["result"]["runs"]]) == (
        b'[{"index":0,"key":null,"items":[1,2.50]},{"index":1,"key":null,"items":[3]}]'
    )
    assert {reread(child)["parent"] for child in done["result"]["runs"]} == {done["id"]}
    # Once to start its children, and once more, not once for each of them.
    assert row(done).attempt == 2


def test_groups_keep_the_order_of_their_first_items_and_lose_none():
    items = [{"k": key} for key in ("b", None, 1, "b", True, "1", None)]
    done = settle(ECHO, define(parts(groupBy="{{ item.k }}"), result="parts"), items)
    groups = [(child["result"]["key"], len(child["result"]["items"])) for child in done["result"]["runs"]]
    assert encode(groups) == b'[["b",2],[null,2],[1,2],[true,1]]'


def test_equal_parts_are_still_two_runs_and_no_items_are_none():
    assert len(settle(ECHO, define(parts(size=1), result="parts"), [1, 1])["result"]["runs"]) == 2
    assert run(define(parts(), result="parts"), [])["result"] == {"runs": []}


def test_a_failed_part_fails_the_step_and_a_retry_runs_only_that_part_again():
    other = settle(STORE, STORE, {"items": [3]})
    failed = settle(STORE, define(parts()), [1, 2, 3, 4, 5])
    assert failure(failed) == ("child_failed", "parts", None)
    assert "1 of 3 parts" in failed["error"]["message"] and "already exists" in failed["error"]["message"]
    assert [child["status"] for child in step(failed, "parts")["payload"]["runs"]] == [
        "completed",
        "failed",
        "completed",
    ]
    revert(row(other), None, "")
    retry(row(failed), None)
    work_off()
    assert (row(failed).status, sorted(values()), row(failed).children.count()) == ("completed", [1, 2, 3, 4, 5], 3)


def test_a_part_can_be_corrected_by_itself_and_the_parent_then_retried(api):
    fill(("3", 0))
    failed = settle(STORE, define(parts()), [1, 2, 3])
    assert api.post(f"runs/{failed['id']}/retry", {"corrections": {"upload": [1, 2]}}).refusal == (409, "already_acted")
    retry(Run.objects.get(parent=failed["id"], status="failed"), None, {"upload": {"items": [4]}})
    work_off()
    retry(row(failed), None)
    work_off()
    assert (row(failed).status, values()) == ("completed", [0, 1, 2, 4])


def test_children_that_have_run_forbid_a_correction_however_the_step_then_fails(api, monkeypatch):
    monkeypatch.setattr(split, "measure", lambda runs: 1 / 0)
    failed = settle(STORE, define(parts()), [1])
    assert api.post(f"runs/{failed['id']}/retry", {"corrections": {"upload": [2]}}).refusal == (409, "already_acted")


def test_cancelling_the_parent_cancels_its_children_and_closes_their_reviews():
    waiting = settle(define(node("review", "review", value=1), slug="child"), define(parts()), [1, 2, 3])
    cancel(row(waiting), None)
    work_off()
    assert set(Run.objects.values_list("status", "reviews__status")) == {
        ("cancelled", None),
        ("cancelled", "cancelled"),
    }


def test_a_cancelled_child_fails_the_parent():
    waiting = settle(define(node("pause", "delay", seconds=60), slug="child"), define(parts()), [1])
    cancel(row(waiting).children.get(), None)
    work_off()
    assert failure(reread(waiting))[0] == "child_failed"
    assert "was cancelled" in reread(waiting)["error"]["message"]


def test_a_revert_withdraws_the_childrens_entries_but_not_a_forwarded_runs():
    done = settle(STORE, define(parts(), onward(value={"items": [9]})), [1, 2, 3])
    revert(row(done), None, "")
    assert values() == [9]


def test_two_splits_in_a_row_each_wait_for_their_own_children():
    done = settle(ECHO, define(parts(), parts() | {"name": "again"}, commit="run"), [1, 2, 3])
    assert (done["status"], row(done).children.count()) == ("completed", 4)


def test_too_many_parts_start_none():
    assert failure(settle(ECHO, define(parts(size=1)), [0] * 10_001))[0] == "too_many_items"
    assert Run.objects.count() == 1


@pytest.mark.parametrize(
    "config", [{"size": None}, {"size": 0}, {"size": 1, "groupBy": "{{ item }}"}, {"pipeline": "a b"}]
)
def test_a_split_that_cannot_work_is_not_published(config):
    assert faults(define(parts(**config))) == [("invalid_config", "parts")]


@pytest.mark.parametrize("kind", [parts, onward])
def test_an_unknown_pipeline_is_a_warning_and_then_a_failure_that_can_be_retried(kind):
    assert [code for code, _ in warnings(define(kind()))] == ["unknown_pipeline"]
    failed = run(define(kind()), [1])
    assert failure(failed)[0] == "unknown_pipeline"
    publish(ECHO)
    retry(row(failed), None)
    work_off()
    assert list(Run.objects.values_list("status", flat=True)) == ["completed"] * 2


@pytest.mark.parametrize("looping", [parts(source=[1]), onward()], ids=["split", "forward"])
def test_a_chain_ends_ten_deep(looping):
    circle = define(looping, slug="child")
    assert warnings(circle) == []
    settle(circle, circle, 1)
    assert (Run.objects.count(), Run.objects.get(depth=10).error["code"]) == (11, "chain_too_deep")


def test_a_dry_run_starts_nothing():
    publish(ECHO)
    done = run(define(parts(), onward()), [1], dry_run=True)
    assert (statuses(done)["parts"], statuses(done)["on"], Run.objects.count()) == ("skipped", "skipped", 1)


def test_a_forward_hands_on_the_same_file_to_an_independent_run():
    csv = define(node("extract", "extract"), slug="child", result="extract")
    done = settle(csv, define(onward(pipeline="{{ 'chi' ~ 'ld' }}"), result="on"), b"sku,n\na,1\n")
    forwarded = reread({"id": done["result"]["runId"]})
    assert (forwarded["document"], forwarded["parent"]) == (done["document"], None)
    assert forwarded["result"] == {"lineItems": [{"sku": "a", "n": "1"}]}


def test_a_forward_hands_on_the_corrected_document():
    failed = settle(ECHO, define(require("{{ upload.payload > 0 }}", inside=None), onward()), -1)
    retry(row(failed), None, {"upload": 1})
    work_off()
    assert reread({"id": row(failed).forwarded.get().id})["result"] == 1


@pytest.mark.parametrize(("commit", "runs"), [("step", 2), ("run", 1)])
def test_commit_run_drops_a_forward_with_the_writes(commit, runs):
    settle(ECHO, define(onward(), require(False, inside=None), commit=commit), 1)
    assert Run.objects.count() == runs


def test_a_value_that_could_not_be_uploaded_is_not_forwarded():
    nodes = compute("deep", ["{{ upload.payload }}"]), onward(value="{{ deep.payload }}")
    assert failure(settle(ECHO, define(*nodes), b"[" * 64 + b"]" * 64))[0] == "unreadable_document"


def test_started_runs_belong_to_the_uploader_and_keep_the_parameters():
    publish(define(compute("tenant", "{{ upload.metadata.params.tenant }}"), slug="child", result="tenant"))
    publish(define(parts(), onward(value=1)))
    uploader = Api.in_role("uploader")
    uploader.upload([1], "param.tenant=acme")
    work_off()
    assert [each["result"] for each in uploader.get("runs?pipeline=child")["results"]] == ["acme", "acme"]


ALLOWED = [read(store="allowed"), require("{{ loop.payload.item != 5 or read.payload.found }}")]
OUTCOME = ["{{ loop.success }}"]


def allow_and_retry(failed):
    work_off()
    fill(("k", True), store="allowed")
    retry(row(failed), None)
    work_off()
    return reread(failed)


def test_a_retry_knows_a_part_again_whose_record_spells_a_number_otherwise():
    publish(define(loop("{{ upload.payload.items }}"), *ALLOWED, write(), slug="child", stores=["main", "allowed"]))
    data = compute("data", "{{ upload.payload | map('number') | list }}")
    failed = run(define(data, parts(source="{{ data.payload }}", size=1)), ["-0", "5"])
    assert (allow_and_retry(failed)["status"], values()) == ("completed", [0, 5])


def test_a_retry_forwards_the_same_document_no_second_time():
    publish(define(write(value="{{ upload.payload }}", inside=None), slug="child"))
    edges = [link("upload", "loop"), link("read", "require"), link("loop", "on", when="always")]
    nodes = loop([5]), *ALLOWED, node("on", "forward", pipeline="child")
    failed = run(define(*nodes, edges=edges, stores=["main", "allowed"]), 42)
    assert (allow_and_retry(failed)["status"], values()) == ("completed", [42])


@pytest.mark.parametrize("kind", [onward(value={"items": OUTCOME}), parts(source=OUTCOME)], ids=["forward", "split"])
def test_an_always_edge_hands_on_once_and_warns_where_its_value_may_have_changed(kind):
    publish(define(loop("{{ upload.payload.items }}"), write(), slug="child"))
    edges = [link("upload", "loop"), link("read", "require"), link("loop", "on", when="always")]
    nodes = loop([5]), *ALLOWED, kind | {"name": "on"}
    done = allow_and_retry(run(define(*nodes, edges=edges, stores=["main", "allowed"]), 42))
    assert (done["status"], values(), [each["node"] for each in done["findings"]]) == ("completed", [False], ["on"])


@pytest.mark.parametrize("in_repeat", [False, True])
def test_a_list_that_an_always_edge_has_handed_on_is_not_handed_on_again_in_another_order(in_repeat):
    publish(define(loop("{{ upload.payload.items }}"), write(), slug="child"))
    source = "{{ [1, 2] if loop.success else [2] }}"
    on = node("on", "forward", inside="parts", pipeline="child", value={"items": ["{{ parts.payload.item }}"]})
    after = [node("parts", "repeat", source=source), on] if in_repeat else [parts(source=source, size=1)]
    edges = [link("upload", "loop"), link("read", "require"), link("loop", "parts", when="always")]
    done = allow_and_retry(run(define(loop([5]), *ALLOWED, *after, edges=edges, stores=["main", "allowed"]), 0))
    assert (done["status"], values(), [each["node"] for each in done["findings"]]) == ("completed", [2], ["parts"])


@pytest.mark.parametrize("in_repeat", [False, True])
def test_lines_that_an_always_edge_has_handed_on_can_no_longer_be_corrected(in_repeat):
    publish(STORE)
    each = node("parts", "repeat", source="{{ upload.payload }}")
    on = node("on", "forward", inside="parts", pipeline="child", value={"items": ["{{ parts.payload.item }}"]})
    nodes = require("{{ upload.payload | max < 100 }}", inside=None), *([each, on] if in_repeat else [parts()])
    failed = run(define(*nodes, edges=[link("upload", "require"), link("require", "parts", when="always")]), [1, 500])
    work_off()
    with pytest.raises(Conflict, match="parts would run again"):
        retry(row(failed), None, {"upload": [1, 5]})
    assert sorted(values()) == [1, 500]


def test_a_child_that_cannot_be_retried_fails_its_parent_again():
    add = node("add", "variable", set={"total": "{{ vars.total + each.payload.item }}"}, inside="each")
    each = node("each", "repeat", source="{{ upload.payload.items }}", onError="report")
    body = require("{{ each.payload.item > 0 }}", inside="each"), add, write(value=1, inside="each")
    publish(define(node("start", "variable", set={"total": 0}), each, *body, slug="child", stores=["main", "allowed"]))
    failed = run(define(parts(size=3)), [1, -1, 2])
    assert (failure(allow_and_retry(failed))[0], values()) == ("child_failed", [1, 1])
    assert not Run.objects.get(parent=failed["id"]).events.exists()


def test_a_cancel_stops_a_child_that_waits_for_its_store():
    publish(STORE)
    parent = run(define(parts(size=1)), [1])
    child = Run.objects.get(parent=parent["id"])
    with ThreadPoolExecutor(2) as pool, write_transaction():
        lock_stores([Store.objects.get(slug="main").pk])
        pool.submit(closing_its_connection, runner.advance, str(child.id))
        eventually(lambda: query("SELECT true FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"))
        pool.submit(closing_its_connection, cancel, row(parent), None).result(30)
    child.refresh_from_db()
    assert (child.status, values()) == ("cancelled", [])


def closing_its_connection(work, *arguments):
    try:
        work(*arguments)
    finally:
        connection.close()
