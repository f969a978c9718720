"""Workers die and freeze in the middle of a Repeat. Only unfinished passes run again, and no write is repeated."""

import signal
from collections import Counter

import pytest

from tests.crash.test_faults import finished, frozen_worker, wake_and_stop
from tests.loops.nodes.repeat.building import EACH, call, paths, repeat, save
from tests.support.pipelines import define, loop, node, submit, values, write
from tests.support.processes import eventually
from tests.support.receivers import Reply

MAY_CALL = {"LINELOOP_ALLOW_NETWORKS": "127.0.0.1/32"}
ITEMS = list(range(1200))
BATCHES = define(repeat(batchSize=500), loop(EACH, inside="each"), write())


@pytest.mark.parametrize(("commit", "left"), [("step", 500), ("run", 0)])
def test_a_kill_between_batches_leaves_whole_batches_or_nothing(processes, commit, left):
    run = submit(BATCHES | {"commit": commit}, ITEMS)
    assert processes.start("worker", LINELOOP_FAULT="after_pass=KILL").wait(60) == -signal.SIGKILL
    assert values() == ITEMS[:left]
    processes.start("worker")
    assert (finished(run).status, finished(run).committed, values()) == ("completed", 1200, ITEMS)


def test_a_worker_that_wakes_between_batches_after_a_takeover_adds_nothing(processes):
    run = submit(BATCHES, ITEMS)
    frozen = frozen_worker(processes, "after_pass")
    processes.start("worker")
    finished(run)
    wake_and_stop(frozen)
    assert (finished(run).status, values()) == ("completed", ITEMS)


@pytest.mark.parametrize("concurrency", [1, 4])
def test_after_a_kill_only_the_open_calls_are_made_again_and_with_their_keys(processes, receiver, concurrency):
    receiver.replies = [Reply()] * 5 + [receiver.hold]
    count = node("count", "variable", append={"seen": EACH}, inside="each")
    body = [save(store="begun", name="begin"), call(receiver), count, save()]
    start, end = node("start", "variable", set={"seen": []}), save("{{ vars.seen }}", "end", None, store="seen")
    definition = define(start, repeat(times=12, concurrency=concurrency), *body, end, stores=["main", "begun", "seen"])
    run = submit(definition, None)
    worker = processes.start("worker", **MAY_CALL)
    eventually(lambda: len(receiver.requests) == 5 + concurrency and len(values()) == 5)
    processes.kill(worker)
    open_calls = set(paths(receiver)) - {f"/{index}" for index in values()}
    receiver.released.set()
    processes.start("worker", **MAY_CALL)

    assert finished(run).status == "completed"
    assert sorted(values()) == sorted(values("begun")) == values("seen")[0] == list(range(12))
    assert Counter(paths(receiver)) == {f"/{index}": 1 + (f"/{index}" in open_calls) for index in range(12)}
    assert len({request.headers["Idempotency-Key"] for request in receiver.requests}) == 12
