"""What a failed pass leaves behind, and how its run goes on."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from common.exceptions import Conflict
from loops.engine import evaluation
from loops.runs.reverting import revert
from tests.loops.nodes.repeat.building import EACH, INDEX, again, call, gate, passes, paths, repeat, save
from tests.support.pipelines import (
    compute,
    define,
    failure,
    fill,
    link,
    loop,
    node,
    require,
    row,
    run,
    step,
    stored,
    values,
    write,
)
from tests.support.receivers import Reply

pytestmark = pytest.mark.usefixtures("database")
POSITIVE = require("{{ each.payload.item > 0 }}", inside="each")


@pytest.mark.parametrize(
    ("on_error", "commit", "status", "kept"),
    [
        ("stop", "step", "failed", [1]),
        ("report", "step", "failed", [1, 2]),
        ("continue", "step", "completed", [1, 2]),
        ("stop", "run", "failed", []),
        ("report", "run", "failed", []),
        ("continue", "run", "completed", [1, 2]),
    ],
)
def test_on_error_decides_what_runs_and_commit_what_stays(on_error, commit, status, kept):
    done = run(define(repeat(onError=on_error), POSITIVE, save(), commit=commit), [1, -1, 2, -2])
    assert (done["status"], values(), done["committed"]) == (status, kept, len(kept))
    severity = "warning" if on_error == "continue" else "error"
    bad = [1] if on_error == "stop" else [1, 3]
    assert [(each["severity"], each["itemIndex"]) for each in done["findings"]] == [(severity, n) for n in bad]


@given(st.lists(st.integers(-1, 20), max_size=12), st.integers(1, 5), st.sampled_from(["step", "run"]), st.booleans())
def test_a_batch_is_stored_whole_or_not_at_all(items, size, commit, goes_on):
    fill()
    before = len(values())
    body = [loop(EACH, inside="each"), write(), require("{{ loop.payload.item >= 0 }}")]
    definition = define(repeat(batchSize=size, onError="continue" if goes_on else "stop"), *body, commit=commit)
    expected = []
    for batch in (items[start : start + size] for start in range(0, len(items), size)):
        if -1 in batch and not goes_on:
            expected = expected if commit == "step" else []
            break
        expected += [] if -1 in batch else batch
    listed = [each["value"] for each in run(definition, items, dry_run=True)["writes"]]
    run(definition, items)
    assert values()[before:] == listed == expected


@pytest.mark.parametrize(("commit", "kept"), [("step", [1, -1, 2]), ("run", [1, 2])])
def test_a_failed_pass_keeps_its_earlier_writes_unless_they_are_held(commit, kept):
    run(define(repeat(onError="continue"), save(), POSITIVE, commit=commit), [1, -1, 2])
    assert values() == kept


@pytest.mark.parametrize("commit", ["step", "run"])
@pytest.mark.parametrize("recover", [False, True])
def test_a_failure_edge_works_in_the_body_and_writes_keep_their_order(commit, recover):
    edges = [link("upload", "each"), link("require", "save"), link("require", "log", when="failure", recover=recover)]
    body = [POSITIVE, save(), save("bad", "log")]
    done = run(define(repeat(onError="continue"), *body, edges=edges, commit=commit), [1, -1, 2, -2, 3])
    assert values() == [1, "bad", 2, "bad", 3]
    assert passes(done, "status").count("failed") == (0 if recover else 2)


@pytest.mark.parametrize("commit", ["step", "run"])
def test_what_a_failure_has_written_outlasts_the_run_and_is_not_written_again(commit):
    edges = [link("upload", "each"), link("require", "save"), link("require", "log", when="failure")]
    done = run(define(repeat(), POSITIVE, save(), save("bad", "log"), edges=edges, commit=commit), [-1, 1])
    assert (again(done)["committed"], values()) == (1, ["bad"])


@pytest.mark.parametrize(("on_error", "expected"), [("stop", [1, 0, 2]), ("report", [1, 2, 0])])
def test_a_retry_runs_only_the_failed_and_the_unbegun_passes(on_error, expected):
    body = [save(INDEX, "first", store="begun"), *gate("each.payload.item > 0"), save()]
    done = run(define(repeat(onError=on_error), *body, stores=["main", "allowed", "begun"]), [1, 0, 2])
    assert again(done)["error"]["itemPath"] == [1, 0]
    fill(("k", True), store="allowed")
    done = again(done)
    assert (done["status"], done["findings"], passes(done, "status")) == ("completed", [], ["completed"] * 3)
    assert (values(), values("begun"), step(done, "each")["committed"]) == (expected, [0, 1, 2], 6)


def test_a_retry_goes_on_inside_an_inner_repeat():
    outer = repeat("outer")
    inner = repeat(inside="outer", source="{{ outer.payload.item }}")
    done = run(
        define(outer, inner, *gate("each.payload.item > 0"), save(), stores=["main", "allowed"]), [[1], [2, 0, 3], [4]]
    )
    assert done["error"]["itemPath"] == [1, 1, 0]
    fill(("k", True), store="allowed")
    assert (again(done)["status"], values()) == ("completed", [1, 2, 0, 3, 4])


def test_a_retry_keeps_the_pages_that_the_store_had_at_the_start():
    fill(("a", 1), ("b", 0))
    done = run(
        define(repeat(store="main", pageSize=1), *gate("each.payload.isFirst"), save(9), stores=["main", "allowed"])
    )
    fill(("k", True), store="allowed")
    assert (again(done)["status"], values()) == ("completed", [1, 0, 9, 9])


@pytest.mark.parametrize("commit", ["step", "run"])
def test_a_correction_starts_the_passes_afresh_unless_one_has_acted(commit):
    definition = define(
        compute("data", "{{ upload.payload }}"),
        repeat(source="{{ data.payload }}"),
        POSITIVE,
        save(),
        commit=commit,
        correctable=["data"],
    )
    assert passes(again(run(definition, [-1, 1]), data=[5, 6, 7]), "item") == values() == [5, 6, 7]
    done = run(definition, [1, -1])
    if commit == "step":
        with pytest.raises(Conflict, match="each would run again"):
            again(done, data=[1, 2])
    else:
        assert again(done, data=[1, 2])["committed"] == 2


def test_a_running_total_that_later_passes_have_carried_on_cannot_be_retried():
    add = node("add", "variable", set={"total": "{{ vars.total + each.payload.item }}"}, inside="each")
    start = node("start", "variable", set={"total": 0})
    done = run(define(start, repeat(onError="report"), POSITIVE, add, save("{{ vars.total }}")), [1, -1, 2])
    with pytest.raises(Conflict, match=r"vars\.total"):
        again(done)


def test_outputs_are_held_through_passes_that_call_and_sent_once(receiver):
    receiver.replies = [Reply(), Reply(400), Reply()]
    tell = node("tell", "callback", inside="each", url=receiver.url, body=EACH)
    done = run(define(repeat(), call(receiver), tell, save(1, inside=None), commit="run"), ["a", "b"])
    assert (failure(done), row(done).deliveries.count()) == (("http_error", "call", 1), 0)
    assert (again(done)["status"], row(done).deliveries.count()) == ("completed", 2)
    assert paths(receiver) == ["/0", "/1", "/1"]


def test_a_run_holds_only_so_many_writes_whatever_on_error_says(monkeypatch):
    monkeypatch.setattr(evaluation, "MAX_PENDING_WRITES", 4)
    definition = define(repeat(batchSize=2, onError="continue"), loop(EACH, inside="each"), write(), commit="run")
    assert (failure(run(definition, [1] * 5))[0], values()) == ("too_many_writes", [])
    assert run(definition, [1] * 4)["committed"] == 4


def test_a_revert_withdraws_every_pass():
    revert(row(run(define(repeat(), save()), [1, 2, 3])), None, "")
    assert stored() == []


@pytest.mark.parametrize("commit", ["step", "run"])
def test_until_is_checked_after_a_failed_pass_too(commit):
    def statuses(until):
        each = repeat(source="{{ upload.payload }}", until=until, onError="continue")
        return passes(run(define(each, POSITIVE, save(), commit=commit), [1, -1, 2, 3]), "status")

    assert statuses("{{ not require.success }}") == ["completed", "failed"]
    assert statuses("{{ save.payload.value == 2 }}") == ["completed", "failed", "completed"]


def test_a_failure_branch_does_not_count_the_held_writes_that_its_pass_drops():
    edges = [link("upload", "each"), link("save", "require"), link("require", "log", when="failure")]
    body = [save("good", key=INDEX), POSITIVE, save("bad", "log", key=INDEX, ifExists="skip")]
    run(define(repeat(onError="continue"), *body, edges=edges, commit="run"), [1, -1])
    assert stored() == [("0", "good"), ("1", "bad")]


def test_a_failed_pass_is_among_the_findings_beside_an_error_that_it_recovered_from():
    edges = [link("upload", "each"), link("require", "save", when="failure", recover=True)]
    done = run(define(repeat(onError="continue"), POSITIVE, save(key=""), edges=edges), [-1])
    assert [finding["node"] for finding in done["findings"]] == ["require", "save"]
