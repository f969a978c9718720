"""Races are staged exactly: something else commits between a run's evaluation and its transaction."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from loops.engine import committer, queries, runner, transitions
from loops.models import Run
from loops.runs.cancelling import cancel
from loops.runs.reverting import revert
from stores.models import Store
from stores.retention import prune_all
from tests.support.pipelines import (
    ITEM,
    compute,
    define,
    failure,
    fill,
    link,
    loop,
    node,
    read,
    require,
    reread,
    row,
    run,
    step,
    stored,
    submit,
    values,
    write,
)

pytestmark = pytest.mark.usefixtures("database")

HEADER = write("header", 0, "header", inside=None)
POSITIVE = require("{{ loop.payload.item > 0 }}")
BUDGET = [
    loop(),
    read(operation="sum", includePending=True),
    require("{{ read.payload.value + loop.payload.item <= 100 }}"),
    write(),
]


@pytest.fixture
def meanwhile(monkeypatch):
    def stage(interfere):
        waiting = [interfere]

        def at(point):
            if point == "before_transaction" and waiting:
                waiting.pop()()

        monkeypatch.setattr(committer, "fault_point", at)

    return stage


@pytest.mark.parametrize("commit", ["step", "run"])
def test_a_loop_that_lost_a_race_for_a_budget_fails(meanwhile, commit):
    meanwhile(lambda: fill(("k", 60)))
    assert failure(run(define(*BUDGET, commit=commit), [30, 30])) == ("validation_failed", "require", 1)
    assert values() == [60]


def test_a_failure_on_stale_data_is_not_recorded(meanwhile):
    fill(("k", 90))
    meanwhile(lambda: fill(("k", -50)))
    done = run(define(*BUDGET), [30])
    assert (done["status"], done["findings"], values()) == ("completed", [], [90, -50, 30])


def test_the_second_evaluation_replaces_outputs_variables_and_findings(meanwhile):
    fill(("k", 1))
    meanwhile(lambda: fill(("k", 2)))
    warn = require(False, severity="warning", message="saw {{ read.payload.value }}")
    add = node("add", "variable", inside="loop", append={"seen": "{{ read.payload.value }}"})
    nodes = [node("start", "variable", set={"seen": []}), loop(), read(), warn, add, compute("out", "{{ vars.seen }}")]
    done = run(define(*nodes, result="out"), [0, 0])
    assert (done["result"], [finding["message"] for finding in done["findings"]]) == ([2, 2], ["saw 2"] * 2)


def test_if_exists_is_decided_as_if_alone(meanwhile):
    meanwhile(lambda: fill(("b", "theirs")))
    assert run(define(loop(), write(ITEM, ifExists="skip")), ["a", "b"])["committed"] == 1
    assert stored() == [("b", "theirs"), ("a", "a")]


def test_writes_held_before_the_read_commit_once_after_a_lost_race(meanwhile):
    meanwhile(lambda: fill(("k", 10)))
    run(define(HEADER, *BUDGET, commit="run"), [30])
    assert stored() == [("k", 10), ("header", 0), ("k", 30)]


@pytest.mark.parametrize("change", ["revert", "prune"])
def test_entries_that_went_meanwhile_no_longer_count(meanwhile, change):
    earlier = run(define(*BUDGET), [80, 10])
    Store.objects.update(max_entries_per_key=1)
    meanwhile(prune_all if change == "prune" else lambda: revert(row(earlier), None, ""))
    assert run(define(*BUDGET), [50])["status"] == "completed"


def test_held_pages_are_read_again_if_their_store_has_grown(meanwhile):
    fill(("a", 1))
    meanwhile(lambda: fill(("b", 2)))
    pages = node("each", "repeat", store="main", pageSize=1)
    run(define(pages, write("copy", "{{ each.payload.item[0].value }}", inside="each"), commit="run"))
    assert values() == [1, 2, 1, 2]


def test_a_crash_between_steps_fails_the_run_at_once_and_stores_nothing(meanwhile):
    meanwhile(lambda: 1 / 0)
    assert (failure(run(define(loop(), write()), [1])), values()) == (("internal_error", None, None), [])


def test_many_real_racers_never_overspend():
    queued = [submit(define(*BUDGET), [10, 20]) for _ in range(8)]

    def race(each):
        runner.advance(str(each.id))
        connection.close()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(race, queued))
    assert (values(), Run.objects.filter(status="failed").count()) == ([10, 20] * 3, 5)


def test_an_attempt_that_was_taken_over_commits_nothing(meanwhile):
    stale = submit(define(loop(), write()), [1], inline=True)

    def take_over():
        transitions.release(Run.objects.get(), Run.Status.QUEUED, None)
        queries.claim_run(stale.id)

    meanwhile(take_over)
    assert not runner.execute(stale)
    assert (values(), Run.objects.get().steps.count()) == ([], 0)


def test_a_cancel_stops_a_run_that_is_under_way(meanwhile):
    meanwhile(lambda: cancel(Run.objects.get(), None))
    assert (run(define(loop(), write()), [1])["status"], values()) == ("cancelled", [])


def test_by_step_each_write_commits_as_it_completes_and_is_read_by_later_nodes():
    done = run(define(HEADER, read("header", inside=None), loop(), POSITIVE, write()), [1, -1])
    assert (done["committed"], stored(), step(done, "read")["payload"]["found"]) == (1, [("header", 0)], True)


def test_by_run_a_failure_drops_what_is_held_and_its_branch_commits_by_itself():
    seen, log = read("header", inside=None, includePending=True), write("log", "{{ read.payload.found }}", "log", None)
    edges = [
        link("upload", "header"),
        link("header", "loop"),
        link("loop", "read", when="failure"),
        link("read", "log"),
    ]
    done = run(define(HEADER, loop(), POSITIVE, seen, log, edges=edges, commit="run"), [-1])
    assert (done["status"], done["committed"], stored()) == ("failed", 1, [("log", False)])


def test_by_run_a_recovered_step_drops_only_its_own_writes():
    edges = [link("upload", "header"), link("header", "loop"), link("write", "require")]
    edges.append(link("loop", "note", when="failure", recover=True))
    run(define(HEADER, loop(), write(), POSITIVE, write("note", 1, "note", None), edges=edges, commit="run"), [1, -1])
    assert stored() == [("header", 0), ("note", 1)]


def test_by_run_reads_see_held_writes_only_when_asked():
    reads = [read("header", name, None, includePending=sees) for name, sees in (("blind", False), ("seeing", True))]
    done = run(define(HEADER, *reads, commit="run"))
    assert [step(done, name)["payload"]["found"] for name in ("blind", "seeing")] == [False, True]


@pytest.mark.parametrize("commit", ["step", "run"])
@pytest.mark.parametrize("items", [[1, 2], [1, -2], [1, 1]])
def test_a_dry_run_lists_just_what_a_real_one_commits(commit, items):
    total = write("total", "{{ read.payload }}", "total", None)
    nodes = [HEADER, loop(), POSITIVE, write(ITEM, ifExists="skip"), read("header", inside=None), total]
    dry = run(define(*nodes, commit=commit), items, dry_run=True)
    assert (dry["committed"], stored()) == (0, [])
    assert run(define(*nodes, commit=commit), items)["status"] == reread(dry)["status"]
    assert [(each["key"], each["value"]) for each in dry["writes"]] == stored()
