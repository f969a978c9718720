"""Real workers are killed, frozen and cut off at named points. Each run must end with all its entries, once."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.conf import settings
from django.db import connection

from common.sql import query
from common.values.codec import encode
from lineloop.postgres.cluster import Cluster
from loops.engine import transitions
from loops.engine.fence import ATTEMPT_TAG
from loops.engine.recovery import MAX_LOST_ATTEMPTS
from loops.models import Lease, Run
from loops.runs.cancelling import cancel
from loops.runs.retrying import retry
from tests.support.pipelines import ITEM, define, fill, loop, read, require, stored, submit, values, write
from tests.support.processes import eventually, family, is_frozen

ITEMS = list(range(500))
# Two commits, so that a fault can fall between them.
TWO_LOOPS = define(loop(), write(), loop(name="again"), write("k", "{{ again.payload.item }}", "copy", "again"))
ONE_LOOP = define(loop(), write())


def finished(run):
    return eventually(lambda: Run.objects.filter(pk=run.pk, status__in=Run.FINISHED).first())


def assert_whole_and_once(run, loops=2):
    run = finished(run)
    assert (run.status, run.committed, values()) == ("completed", 500 * loops, ITEMS * loops)
    assert run.steps.count() == loops + 1
    assert not Lease.objects.exists()


def frozen_worker(processes, point, **environment):
    worker = processes.start("worker", LINELOOP_FAULT=f"{point}=STOP", **environment)
    eventually(lambda: is_frozen(worker.pid))
    return worker


def wake_and_stop(worker):
    """A worker finishes its job before it stops, so afterwards it has tried whatever it had in mind."""
    worker.send_signal(signal.SIGCONT)
    worker.terminate()
    assert worker.wait(60) == 0


def waiting_for_locks():
    return query("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory'")[0][0]


@pytest.mark.parametrize(
    ("point", "left"), [("before_claim", 0), ("after_item", 0), ("before_commit", 0), ("after_commit", 500)]
)
def test_a_killed_worker_leaves_whole_loops_and_another_goes_on(processes, point, left):
    run = submit(TWO_LOOPS, ITEMS)
    assert processes.start("worker", LINELOOP_FAULT=f"{point}=KILL").wait(60) == -signal.SIGKILL
    assert values() == ITEMS[:left]
    processes.start("worker")
    assert_whole_and_once(run)


def test_a_run_that_commits_whole_leaves_nothing_when_killed(processes):
    run = submit(TWO_LOOPS | {"commit": "run"}, ITEMS)
    processes.start("worker", LINELOOP_FAULT="before_commit=KILL").wait(60)
    assert values() == []
    processes.start("worker")
    assert_whole_and_once(run)


@pytest.mark.parametrize("point", ["before_claim", "before_transaction", "inside_copy", "before_commit"])
def test_a_frozen_worker_is_replaced_and_commits_nothing_when_it_wakes(processes, point):
    run = submit(TWO_LOOPS, ITEMS)
    frozen = frozen_worker(processes, point)
    assert values() == []
    processes.start("worker")
    finished(run)
    wake_and_stop(frozen)
    assert_whole_and_once(run)


def test_a_worker_that_wakes_after_a_cancel_commits_nothing(processes):
    run = submit(ONE_LOOP, ITEMS)
    frozen = frozen_worker(processes, "before_transaction")
    cancel(Run.objects.get(), None)
    wake_and_stop(frozen)
    assert (finished(run).status, values()) == ("cancelled", [])


def test_recovery_goes_on_while_every_thread_waits_for_the_frozen_workers_store(processes):
    runs = [submit(ONE_LOOP, [0])]
    frozen_worker(processes, "inside_copy", LINELOOP_RECOVERY_SECONDS="600")
    runs += [submit(ONE_LOOP, [0]) for _ in range(6)]
    processes.start("worker")
    eventually(lambda: waiting_for_locks() == 4)
    Lease.objects.filter(run=runs[0]).update(expires_at="2000-01-01T00:00Z")
    assert [finished(run).attempt for run in runs] == [2] + [1] * 6
    assert values() == [0] * 7


def test_an_import_that_froze_with_the_stores_lock_is_ended(processes):
    fill()
    _, api = processes.serve("--workers", 0, LINELOOP_FAULT="inside_copy=STOP")
    with api.send_only("POST", "stores/main/entries", [{"key": "k", "value": "lost"}]):
        eventually(lambda: query("SELECT true FROM pg_stat_progress_copy"))
        run = submit(ONE_LOOP, ITEMS)
        processes.start("worker")
        assert_whole_and_once(run, loops=1)


@pytest.mark.parametrize(("size", "stored_before"), [(0, 1_000), (300_000, 500)], ids=["one commit", "a lease"])
def test_the_run_of_a_killed_web_process_is_taken_up(processes, size, stored_before):
    _, api = processes.serve("--workers", 0, LINELOOP_FAULT="after_commit=KILL")
    api.publish(TWO_LOOPS)
    document = encode(ITEMS).ljust(size)
    with pytest.raises(OSError):
        api.upload(document, headers={"Idempotency-Key": "once"})
    assert len(values()) == stored_before
    processes.start("worker")
    assert api.upload(document, headers={"Idempotency-Key": "once"}).status == 200
    assert_whole_and_once(Run.objects.get())


@pytest.mark.parametrize("point", ["inside_copy", "before_commit"])
def test_a_web_process_that_freezes_in_an_uploads_only_commit_blocks_no_store_and_stores_once(processes, point):
    server, api = processes.serve("--workers", 0, LINELOOP_FAULT=f"{point}=STOP")
    api.publish(ONE_LOOP)
    [_, web] = family(server.pid)
    with ThreadPoolExecutor(1) as client:
        waiting = client.submit(api.upload, ITEMS)
        eventually(lambda: is_frozen(web))
        assert (Run.objects.count(), values()) == (0, [])
        other = submit(ONE_LOOP, ["other"])
        processes.start("worker")
        assert finished(other).status == "completed"
        os.kill(web, signal.SIGCONT)
        assert (waiting.result().status, values(), Run.objects.count()) == (200, ["other", *ITEMS], 2)


def test_a_run_that_is_delivered_many_times_commits_once(processes):
    run = submit(TWO_LOOPS, ITEMS)
    for _ in range(7):
        transitions.enqueue(run)
    processes.start("worker"), processes.start("worker")
    eventually(lambda: not query("SELECT id FROM procrastinate_jobs WHERE task_name = 'advance_run'"))
    assert_whole_and_once(run)
    assert finished(run).attempt == 1


def test_a_worker_whose_connection_is_cut_inside_the_commit_does_the_run_again(processes):
    run = submit(TWO_LOOPS, ITEMS)
    worker = frozen_worker(processes, "before_commit")
    cut = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE starts_with(application_name, %s)"
    assert query(cut, [ATTEMPT_TAG]) == [(True,)]
    worker.send_signal(signal.SIGCONT)
    assert_whole_and_once(run)


def test_the_service_rides_out_a_database_crash_and_answers_503_meanwhile(processes):
    run = submit(TWO_LOOPS, ITEMS)
    worker = frozen_worker(processes, "before_commit")
    server, api = processes.serve("--workers", 0, LINELOOP_RECOVERY_SECONDS="600")
    cluster = Cluster(settings.LINELOOP_HOME)
    connection.close()
    cluster.stop(mode="immediate")
    worker.send_signal(signal.SIGCONT)
    assert [api.request("GET", "/healthz").status, api.upload(ITEMS).refusal] == [503, (503, "unavailable")]
    cluster.start()
    assert_whole_and_once(run)
    assert api.upload([1]).status == 200
    assert (worker.poll(), "started again" in processes.output(server)) == (None, False)


def test_a_worker_that_wakes_with_stale_reads_evaluates_again(processes):
    budget = [
        read(operation="sum", includePending=True),
        require("{{ read.payload.value + loop.payload.item <= 100 }}"),
    ]
    run = submit(define(loop(), *budget, write()), [60])
    frozen = frozen_worker(processes, "before_transaction", LINELOOP_RECOVERY_SECONDS="600")
    fill(("k", 60))
    wake_and_stop(frozen)
    assert (finished(run).error["code"], values()) == ("validation_failed", [60])


def test_loops_over_the_same_stores_in_opposite_order_do_not_deadlock(processes):
    def both(slug, first, second):
        body = [write(ITEM, name="a", store=first, ifExists="skip"), write(ITEM, name="b", store=second)]
        return define(loop(), *body, slug=slug, stores=[first, second])

    pipelines = [both("forth", "main", "other"), both("back", "other", "main")]
    runs = [submit(pipelines[n % 2], [f"{n}/{i}" for i in range(50)]) for n in range(24)]
    processes.start("worker"), processes.start("worker")
    assert {(finished(run).status, finished(run).attempt) for run in runs} == {("completed", 1)}
    assert len(stored()) == 1200 and encode(stored()) == encode(stored("other"))


def test_a_run_that_keeps_killing_its_worker_fails_and_can_be_retried(processes):
    run = submit(ONE_LOOP, ITEMS)
    Run.objects.update(lost_attempts=MAX_LOST_ATTEMPTS - 2)
    for _ in range(2):
        assert processes.start("worker", LINELOOP_FAULT="after_item=KILL").wait(60) == -signal.SIGKILL
    processes.start("worker")
    assert (finished(run).error["code"], values()) == ("worker_lost", [])
    retry(run, None)
    assert_whole_and_once(run, loops=1)


def test_progress_resets_the_count_of_deaths(processes):
    run = submit(TWO_LOOPS, ITEMS)
    Run.objects.update(lost_attempts=MAX_LOST_ATTEMPTS - 1)
    processes.start("worker", LINELOOP_FAULT="after_commit=KILL").wait(60)
    processes.start("worker")
    assert_whole_and_once(run)
