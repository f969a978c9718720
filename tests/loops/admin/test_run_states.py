"""Every page says the same about a run, and says what is so."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from loops.engine.passes import runner as pass_runner
from loops.models import Run
from loops.runs.cancelling import cancel
from loops.runs.retrying import retry
from loops.runs.reverting import revert
from tests.loops.nodes.repeat.building import repeat, save
from tests.support.admin import batched_pipeline, invoice, invoice_pipeline, run_url, staff, uploaded
from tests.support.pipelines import compute, define, link, node, require, submit, values, work_off, write


@pytest.fixture
def admin(database):
    return staff("admin")


def text_of(answer):
    return re.sub(r"\s+", " ", strip_tags(answer.text))


def listed(admin, run):
    return text_of(admin.get("/admin/loops/run/", {"id": run.pk}))


def test_the_list_tells_reverted_dry_and_partly_stored_runs_from_completed_ones(admin):
    reverted = revert(uploaded(invoice_pipeline(), invoice()), None, "")
    assert "reverted Its 4 entries no longer count." in listed(admin, reverted)
    dry = uploaded(invoice_pipeline(), invoice(), dry_run=True)
    assert "dry run completed A dry run stores nothing." in listed(admin, dry)
    partly = uploaded(batched_pipeline(2), invoice(bad=(3,)))
    assert "failed 2 entries were stored. Line 1 in pass 2 failed: Expected" in listed(admin, partly)


def test_a_run_counts_what_its_child_runs_stored(admin):
    uploaded(define(write(value=1, inside=None), slug="part"), {})
    run = submit(define(node("parts", "split", source="{{ upload.payload }}", size=1, pipeline="part")), [1, 2, 3])
    work_off()
    revert(run.children.first(), None, "")
    page = text_of(admin.get(run_url(run)))
    assert "Completed. 2 entries were stored by child runs." in page
    assert page.count("reverted Its 1 entry no longer counts.") == 1
    revert(run, None, "")
    assert "Reverted. Its 2 entries no longer count." in text_of(admin.get(run_url(run)))


def test_the_list_needs_no_more_queries_for_more_runs_that_split(admin, django_assert_num_queries):
    uploaded(define(write(value=1, inside=None), slug="part"), {})
    splitting = define(node("parts", "split", source="{{ upload.payload }}", size=1, pipeline="part"))
    submit(splitting, [1])
    work_off()
    admin.get("/admin/loops/run/")
    with CaptureQueriesContext(connection) as first:
        admin.get("/admin/loops/run/")
    query_count = len(first)
    submit(splitting, [1, 2])
    work_off()
    with django_assert_num_queries(query_count):
        page = text_of(admin.get("/admin/loops/run/"))
    assert "1 entry was stored by child runs." in page
    assert "2 entries were stored by child runs." in page


def test_a_retry_forgets_the_progress_of_the_failed_attempt(database):
    run = uploaded(batched_pipeline(2), invoice(bad=(3,)))
    Run.objects.update(progress={"node": "batches", "done": 1, "total": 2})
    retry(run, None)
    assert Run.objects.get().progress is None


def test_a_time_is_shown_with_its_zone(admin, settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    run = uploaded(invoice_pipeline(), invoice())
    versions = f"/admin/loops/pipeline/{run.pipeline_id}/versions/"
    for url in "/admin/loops/run/", run_url(run), f"/admin/ingest/document/{run.document}/change/", versions:
        assert set(re.findall(r"\d-\d\d \d\d:[\d:]+( JST)?", admin.get(url).text)) == {" JST"}


def shown_steps(admin, run):
    return {step["node"]: (step["status"], step["time"]) for step in admin.get(run_url(run)).context["steps"]}


def test_steps_that_are_not_saved_yet_are_not_said_not_to_have_run(admin, monkeypatch):
    nodes = compute("maybe", 1), repeat(times=5), save(), compute("after", 1)
    edges = [link("upload", "maybe", {"if": False}), link("upload", "each"), link("maybe", "each")]
    run, seen = submit(define(*nodes, edges=[*edges, link("each", "after")], commit="run"), {}), {}

    def look_and_cancel(point):
        if Run.objects.get().progress:
            seen.update(steps=shown_steps(admin, run), page=text_of(admin.get(run_url(run))))
            cancel(run, None)

    monkeypatch.setattr(pass_runner, "_PROGRESS_SECONDS", 0)
    monkeypatch.setattr(pass_runner, "fault_point", look_and_cancel)
    work_off()
    others = {"upload": ("ran", ""), "maybe": ("no result", ""), "after": ("no result", "")}
    assert seen["steps"] == others | {"each": ("running", "")}
    assert "not run" not in seen["page"]
    assert shown_steps(admin, run) == others | {"each": ("cancelled", "")}
    marks = {box.name: (box.mark.status, box.mark.note) for box in admin.get(run_url(run)).context["drawing"].boxes}
    assert (marks["upload"], marks["each"], marks["save"]) == (("completed", ""), ("cancelled", "1 of 5"), ("", ""))


def test_a_cancelled_wait_has_no_duration_and_what_follows_it_did_not_run(admin):
    run = cancel(uploaded(define(node("pause", "delay", seconds=3600), compute("after", 1)), {}), None)
    steps = shown_steps(admin, run)
    assert (steps["pause"], steps["after"]) == (("cancelled", ""), ("skipped", ""))


@pytest.mark.parametrize(
    ("commit", "barrier", "status"), [("step", 0, "completed"), ("run", 0, "not sent"), ("run", 1, "completed")]
)
def test_a_callback_that_a_failure_dropped_is_shown_as_not_sent(admin, receiver, commit, barrier, status):
    calls = [node("ask", "http", url=receiver.url)] * barrier
    definition = define(node("pay", "callback", url=receiver.url), *calls, require(False, inside=None), commit=commit)
    run = uploaded(definition, {})
    assert (shown_steps(admin, run)["pay"][0], run.deliveries.exists()) == (status, status == "completed")


def test_the_pager_shows_the_write_of_a_failed_loop_as_not_stored(admin):
    run = uploaded(batched_pipeline(2), invoice(bad=(4,)))
    pagers = [admin.get(run_url(run), {"node": "save", "within": batch, "line": 1}).context["panel"] for batch in "12"]
    assert [each["pager"]["steps"][-1]["status"] for each in pagers] == ["completed", "not stored"]


@pytest.mark.parametrize("commit", ["step", "run"])
@pytest.mark.parametrize("on_error", ["report", "continue"])
def test_the_pager_shows_as_completed_exactly_the_writes_that_were_stored(admin, commit, on_error):
    body = save(), require("{{ each.payload.item != 2 }}", inside="each"), save("noted", "note")
    edges = [link("upload", "each"), link("save", "require"), link("require", "note", when="failure")]
    run = uploaded(define(repeat(onError=on_error), *body, edges=edges, commit=commit), [1, 2, 3])
    pagers = [admin.get(run_url(run), {"node": "each", "line": line}).context["panel"]["pager"] for line in "123"]
    writes = [step for pager in pagers for step in pager["steps"] if step["type"] == "store"]
    assert [step["payload"]["value"] for step in writes if step["status"] == "completed"] == values()


@pytest.mark.parametrize(
    ("commit", "barrier", "status"), [("step", 0, "completed"), ("run", 0, "not sent"), ("run", 1, "completed")]
)
def test_outputs_in_a_pass_are_shown_as_not_sent_if_a_failure_dropped_them(admin, receiver, commit, barrier, status):
    uploaded(define(slug="other"), {})
    outputs = [
        node("pay", "callback", inside="each", url=receiver.url),
        node("file", "download", inside="each", value=1),
        node("hand_on", "forward", inside="each", pipeline="other"),
    ]
    calls = [node("ask", "http", url=receiver.url)] * barrier
    run = uploaded(define(repeat(times=1), *outputs, *calls, require(False, inside=None), commit=commit), {})
    assert run.deliveries.exists() == (status == "completed")
    page = admin.get(run_url(run), {"node": "each"}).context
    assert [step["status"] for step in page["panel"]["pager"]["steps"]] == [status] * 3
    assert sum(box.mark.note == "not sent" for box in page["drawing"].boxes) == (3 if status == "not sent" else 0)
