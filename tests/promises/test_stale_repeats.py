"""A Store may change while a Repeat is under way."""

import itertools
from decimal import Decimal

import pytest
from django.db import connection

from loops.engine import committer
from loops.engine.passes import new_inputs, rechecking
from loops.engine.passes import runner as pass_runner
from tests.promises.building import ACTIVE, ASK, SPENT, VENDOR, calling, check, look, pipeline, save
from tests.support.pipelines import compute, failure, fill, node, statuses, values
from tests.support.processes import eventually
from tests.support.receivers import Reply
from tests.support.statements import captured_statements

EACH = node("each", "repeat", source="{{ upload.payload }}")
LINE = save("{{ each.payload.item }}", inside="each")


def test_a_vendor_who_is_blocked_between_two_passes_gets_no_further_line(desk, receiver):
    desk.add("vendors", "k", "active")
    call = calling(receiver, lambda: desk.add("vendors", "k", "blocked")) | {"parent": "each"}
    receiver.replies.insert(0, Reply())
    done = desk.run(pipeline(VENDOR, ACTIVE, EACH, call, LINE), [1, 2, 3])
    assert (done["status"], desk.values(), len(receiver.requests)) == ("failed", [1], 2)
    desk.add("vendors", "k", "active")
    assert (desk.retry(done)["status"], desk.values(), len(receiver.requests)) == ("completed", [1, 2, 3], 3)


def test_a_read_in_a_pass_is_asked_again_after_the_passs_call(desk, receiver):
    guard = SPENT | {"parent": "each"}, check("spent.payload.value + each.payload.item <= 100", "fits", "each")
    call = calling(receiver, lambda: desk.add("main", "k", 50)) | {"parent": "each"}
    done = desk.run(pipeline(EACH, *guard, call, LINE), [60])
    assert (failure(done)[1], desk.values(), len(receiver.requests)) == ("fits", [50], 1)


def test_concurrent_passes_do_not_overspend_together(desk, receiver):
    guard = SPENT | {"parent": "each"}, check("spent.payload.value + each.payload.item <= 100", "fits", "each")
    each = node("each", "repeat", source="{{ upload.payload }}", concurrency=4, onError="continue")
    desk.run(pipeline(each, *guard, node("call", "http", inside="each", url=receiver.url), LINE), [40] * 4)
    assert desk.values() == [40, 40]


def test_a_write_after_passes_that_each_read_their_predecessors_is_no_change(desk):
    running = SPENT | {"parent": "each"}, save("{{ spent.payload.value + 1 }}", inside="each")
    run = desk.run(pipeline(EACH, *running, ASK, save(0, "end", store="log")), [0, 0, 0])
    desk.add("main", "k", 0)
    assert (desk.approve(run)["status"], desk.values()) == ("completed", [1, 2, 4, 0])


def test_pages_that_were_only_added_up_are_read_again(desk, commit):
    desk.add("log", "a", 1)
    pages = node("each", "repeat", store="log", pageSize=1, collect="{{ each.payload.item[0].value }}")
    total = save("{{ each.payload.passes | sum('result') }}")
    run = desk.run(pipeline(pages, compute("idle", 0, "each"), ASK, total, commit=commit))
    desk.add("log", "b", 2)
    assert (desk.approve(run)["status"], desk.values()) == ("completed", [3])


@pytest.mark.parametrize("is_busy", [False, True])
def test_the_queries_grow_no_faster_than_the_passes(desk, receiver, is_busy):
    def queries_for(count):
        def other_writer(request, socket):
            if is_busy:
                desk.add("vendors", "k", "active")
            connection.close()
            return Reply()

        receiver.replies = [other_writer]
        body = (
            look("price", "log", "each", "{{ each.payload.index }}"),
            node("call", "http", inside="each", url=receiver.url),
        )
        definition = pipeline(VENDOR, ACTIVE, EACH, *body, LINE, save(0, "end"))
        with captured_statements() as queries:
            assert desk.run(definition, [1] * count, "wait=false")["committed"] == count + 1
        return len(queries)

    desk.add("vendors", "k", "active")
    few, many = queries_for(10), queries_for(40)
    assert few > 40 and many < 4 * few


@pytest.fixture
def after_pass(monkeypatch):
    """Stages what others do once the nth pass of any Repeat has ended."""

    def stage(interfere):
        numbers = itertools.count(1)
        monkeypatch.setattr(pass_runner, "fault_point", lambda at: at == "after_pass" and interfere(next(numbers)))

    return stage


def test_passes_that_have_sent_are_not_forgotten_when_an_earlier_check_fails(desk, receiver, after_pass):
    desk.add("vendors", "k", "active")
    after_pass(lambda number: number == 2 and desk.add("vendors", "k", "blocked"))
    pay = node("pay", "callback", inside="each", url=receiver.url, body="{{ each.payload.item }}")
    failed = desk.run(pipeline(VENDOR, ACTIVE, EACH, pay), [1, 2, 3])
    assert (failure(failed)[1], statuses(failed)["each"]) == ("active", "cancelled")
    assert desk.try_retry(failed, upload=[7]).refusal == (409, "already_acted")
    desk.add("vendors", "k", "active")
    assert desk.retry(failed)["status"] == "completed"
    assert sorted(request.json for request in receiver.requests) == [1, 2, 3]


def test_a_repeat_that_is_stopped_says_what_it_has_stored(desk, after_pass):
    after_pass(lambda number: desk.add("main", "k", 1))
    failed = desk.run(pipeline(SPENT, EACH, save("{{ spent.payload.value }}", inside="each", store="log")), [1, 2])
    assert (failure(failed)[0], desk.values("log")) == ("stale_read", [0])
    assert [failed["steps"][-1][key] for key in ("status", "committed")] == ["cancelled", 1]


def test_two_changes_to_an_earlier_repeats_reads_both_count(desk, after_pass):
    sums = node("sums", "repeat", source=["a", "b"], collect="{{ spent.payload.value }}")
    spent = look("spent", inside="sums", key="{{ sums.payload.item }}", operation="sum")
    fits = check("sums.payload.passes | sum('result') <= 100", "fits")
    after_pass(lambda number: number in (3, 4) and desk.add("main", "ab"[number - 3], 60))
    done = desk.run(
        pipeline(sums, spent, fits, EACH, save("{{ each.payload.item }}", inside="each", store="log")), [1, 2, 3]
    )
    assert (failure(done)[1], desk.values("log")) == ("fits", [1, 2])


def guarded_lines(limit, *more):
    fits = check(f"spent.payload.value + each.payload.item <= {limit}", "fits", "each")
    return pipeline(SPENT, EACH, *more, fits, save("{{ each.payload.item }}", inside="each", store="log"))


def test_an_input_that_changes_after_every_pass_costs_linear_work_and_is_always_current(desk, after_pass, monkeypatch):
    rechecked, walk_again = [], rechecking.PassRechecker._walk_again
    monkeypatch.setattr(rechecking.PassRechecker, "_walk_again", lambda *each: rechecked.append(1) or walk_again(*each))
    monkeypatch.setattr(new_inputs, "_FEW_PASSES", 2)
    after_pass(lambda number: desk.add("main", "k", 1))
    done = desk.run(guarded_lines(29), [0] * 40)
    assert (done["status"], len(desk.values("log"))) == ("failed", 30)
    assert len(rechecked) < 3 * 30


def test_earlier_passes_are_checked_at_the_end_at_the_latest(desk, after_pass, monkeypatch):
    monkeypatch.setattr(new_inputs, "_FEW_PASSES", 0)
    after_pass(lambda number: number in (4, 5) and desk.add("main", "k", 1))
    done = desk.run(guarded_lines(10), [9, 0, 0, 0, 0, 0])
    assert failure(done)[0] == "stale_read"


def test_a_repeat_gets_on_although_another_writer_takes_every_chance(desk, monkeypatch):
    commits = itertools.count()

    def interfere(point):
        if point == "after_commit" and next(commits) < 50:
            desk.add("main", "k", 1)

    monkeypatch.setattr(committer, "fault_point", interfere)
    assert desk.run(guarded_lines(1000), [1, 2, 3], "wait=false")["status"] == "completed"
    assert next(commits) < 15


@pytest.mark.parametrize("shape", ["nested", "variable", "concurrent", "waiting"])
def test_no_pass_writes_on_an_old_input(desk, receiver, monkeypatch, shape):
    """Somebody else adds 1 to the total after each line that is stored, so exactly 7 lines pass the check."""
    monkeypatch.setattr(new_inputs, "_FEW_PASSES", 0)
    inside, total = (
        "inner" if shape == "nested" else "each",
        "vars.total" if shape == "variable" else "spent.payload.value",
    )
    before = [node("keep", "variable", set={"total": "{{ spent.payload.value }}"})] if shape == "variable" else []
    between = {
        "concurrent": [node("call", "http", inside="each", url=receiver.url)],
        "waiting": [node("pause", "delay", inside="each", seconds=Decimal("0.02"))],
    }.get(shape, [])
    each = [node("each", "repeat", times=10, concurrency=3 if between else 1)]
    each += [node("inner", "repeat", inside="each", times=2)] if shape == "nested" else []
    body = check(f"{total} <= 6", "fits", inside), *between, save(1, inside=inside, store="log")

    def keep_up(point):
        if point == "after_commit" and len(values("log")) > len(values()):
            fill(("k", 1))

    monkeypatch.setattr(committer, "fault_point", keep_up)
    run = desk.run(pipeline(SPENT, *before, *each, *body), query="wait=false")
    eventually(lambda: desk.settled(run)["finishedAt"])
    assert (desk.settled(run)["status"], len(desk.values("log"))) == ("failed", 7)


def test_only_a_repeat_that_polls_the_same_key_is_checked_by_its_last_pass(desk):
    for key, state in enumerate(["active", "active", "last"]):
        desk.add("vendors", str(key), state)
    each = node("each", "repeat", times=3, until="{{ vendor.payload.value == 'last' }}")
    body = (
        look("vendor", "vendors", "each", "{{ each.payload.index }}"),
        check("vendor.payload.value != 'blocked'", inside="each"),
    )
    run = desk.run(pipeline(each, *body, ASK, save()), 1)
    desk.add("vendors", "0", "blocked")
    assert (failure(desk.approve(run)), desk.values()) == (("validation_failed", "check", 0), [])


@pytest.mark.parametrize("calls", [False, True])
def test_a_checked_total_over_pages_is_current_even_if_the_passes_wait_or_call(desk, receiver, calls):
    desk.add("main", "k", 0)
    pages = node("each", "repeat", store="main", collect="{{ each.payload.item | sum('value') }}")
    body = (
        node("call", "http", inside="each", url=receiver.url)
        if calls
        else node("pause", "delay", inside="each", seconds=0)
    )
    fits = check("each.payload.passes | sum('result') + upload.payload <= 100")
    runs = [desk.run(pipeline(pages, body, fits, ASK, save()), 60) for _ in range(2)]
    _, second = (desk.approve(run) for run in runs)
    assert (failure(second)[0], desk.values()) == ("stale_read" if calls else "validation_failed", [0, 60])
