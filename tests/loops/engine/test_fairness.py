"""Pipelines take turns with the workers' threads."""

import time

import pytest
from django.db import transaction

from common.sql import query
from loops.engine import fairness, queries, queue, runner
from loops.models import Event, Run
from loops.runs.reading import describe_run
from tests.loops.nodes.repeat.building import call, paths, repeat, save
from tests.support.pipelines import define, node, submit, values, work_off, write
from tests.support.processes import eventually
from tests.support.receivers import Reply

pytestmark = pytest.mark.usefixtures("database")


@pytest.fixture
def in_a_full_worker(monkeypatch):
    monkeypatch.setattr(queue, "busy_threads", queue.THREADS.get)
    monkeypatch.setattr(fairness, "_MIN_SLICE_SECONDS", 0)
    monkeypatch.setattr(fairness, "_SETUPS_PER_SLICE", 0)


def upload(slug, value, *before, **options):
    return submit(define(*before, write(value="{{ upload.payload }}", inside=None), slug=slug), value, **options)


def hold_a_thread(slug):
    """Start a run that stays running."""
    return upload(slug, "held", inline=True)


def test_a_pipeline_with_fewer_running_runs_overtakes_a_backlog_and_each_keeps_its_order(in_a_full_worker):
    hold_a_thread("flood")
    for slug, value in [("flood", 1), ("flood", 2), ("flood", 3), ("small", "a"), ("small", "b")]:
        upload(slug, value)
    work_off()
    assert values() == ["a", "b", 1, 2, 3]


def test_it_overtakes_runs_that_wake_up_too(in_a_full_worker):
    upload("flood", 1, node("pause", "delay", seconds=1))
    work_off()
    hold_a_thread("flood")
    upload("small", "a")
    eventually(lambda: work_off(early=True) or len(values()) == 2)
    assert values() == ["a", 1]


def test_a_new_pipeline_gets_its_turn_among_more_backlogs_than_threads(in_a_full_worker):
    first, *others = [upload(f"flood{number}", number) for number in range(6)] + [upload("small", "a")]
    assert {fairness.overtaking_run(str(first.id)) for _ in range(200)} == {None, *(each.id for each in others)}


def test_outside_a_worker_a_job_runs_only_its_own_run():
    hold_a_thread("flood")
    own, other = upload("flood", 1), upload("small", "a")
    runner.advance_in_turn(str(own.id))
    assert (values(), Run.objects.get(pk=other.pk).status) == ([1], "queued")


def test_runs_that_may_kill_their_workers_neither_overtake_nor_are_overtaken(in_a_full_worker):
    hold_a_thread("flood")
    sound, suspect = upload("flood", 1), upload("small", "a")
    Run.objects.filter(pk=suspect.pk).update(lost_attempts=3)
    assert {fairness.overtaking_run(str(each.id)) for each in (sound, suspect) for _ in range(20)} == {None}


def test_finding_whose_turn_it_is_reads_no_backlog():
    first, _ = upload("flood", 1), upload("small", "a")
    query("ANALYZE loops_run")
    copied = ", ".join(each.column for each in Run._meta.concrete_fields if not each.primary_key)
    insert = f"INSERT INTO loops_run (id, {copied}) SELECT gen_random_uuid(), {copied} FROM loops_run"
    query(f"{insert}, generate_series(1, 5000) WHERE id = %s", [first.id])
    with transaction.atomic():
        count = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'loops_run'"
        [(before,)] = query(count)
        assert len(queries.pipeline_shares(first.id, 3)) == 2
        assert query(count)[0][0] - before < 20


@pytest.mark.parametrize("concurrency", [1, 3])
def test_a_repeat_gives_way_between_passes_and_repeats_no_call(in_a_full_worker, receiver, concurrency):
    long = submit(define(repeat(concurrency=concurrency), call(receiver), save()), list(range(9)))
    upload("small", "a")
    while not long.is_finished:
        runner.advance(str(long.id))
        long.refresh_from_db()
    assert (describe_run(long)["status"], long.attempt > 2, Event.objects.count()) == ("completed", True, 0)
    assert (sorted(values()), sorted(paths(receiver))) == (list(range(9)), [f"/{index}" for index in range(9)])


def test_a_repeat_keeps_its_thread_if_only_its_own_pipeline_has_a_backlog(in_a_full_worker):
    for items in ([1, 2, 3], [4, 5, 6]):
        submit(define(repeat(), save()), items)
    work_off()
    assert (values(), {each.attempt for each in Run.objects.all()}) == ([1, 2, 3, 4, 5, 6], {1})


@pytest.mark.parametrize(("limit", "gives_way"), [({}, True), ({"timeoutSeconds": 60}, False)])
def test_an_inner_repeat_gives_way_unless_that_would_restart_a_time_limit(in_a_full_worker, limit, gives_way):
    nodes = repeat("outer", times=1, **limit), repeat(inside="outer"), save()
    long = submit(define(*nodes), [1, 2, 3])
    upload("small", "a")
    runner.advance(str(long.id))
    long.refresh_from_db()
    assert (long.status, values()) == (("queued", [1]) if gives_way else ("completed", [1, 2, 3]))


def test_a_real_worker_full_of_slow_repeats_still_runs_another_pipeline(processes, receiver):
    receiver.replies = [lambda request, connection: time.sleep(0.05) or Reply()]
    for _ in range(queue.THREADS["runs"]):
        submit(define(repeat(times=1_000), call(receiver)), None)
    processes.start("worker", LINELOOP_ALLOW_NETWORKS="127.0.0.1/32")
    eventually(lambda: Run.objects.filter(status="running").count() == queue.THREADS["runs"])
    upload("small", "a")
    assert eventually(values) == ["a"]
    eventually(lambda: Run.objects.filter(status="running", attempt__gt=1).exists())
