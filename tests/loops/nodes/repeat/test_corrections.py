"""A retried Repeat, whose passes may now have other items or variables than those that wrote."""

import pytest

from common.exceptions import Conflict
from tests.loops.nodes.repeat.building import EACH, again, gate, repeat, save
from tests.support.pipelines import compute, define, fill, link, node, read, require, run, values

pytestmark = pytest.mark.usefixtures("database")
both_commits = pytest.mark.parametrize("commit", ["step", "run"])

START = compute("data", "{{ upload.payload }}"), repeat(source="{{ data.payload }}")
POSITIVE = require("{{ each.payload.item > 0 }}", inside="each")
EDGES = link("upload", "data"), link("data", "each")
STORES = ["main", "allowed"]


def saving(when, commit):
    edges = [*EDGES, link("require", "save", when=when)]
    return define(*START, POSITIVE, save(), edges=edges, commit=commit, correctable=["data"])


@both_commits
def test_items_that_an_always_edge_has_stored_cannot_be_corrected(commit):
    failed = run(saving("always", commit), [-1, 7, 8])
    assert again(failed)["status"] == "failed"
    with pytest.raises(Conflict, match="each would run again"):
        again(failed, data=[7, 8])
    assert values() == [-1]


@both_commits
def test_a_rejection_that_cannot_be_stored_in_its_pass_is_warned_of(commit):
    failed = again(run(saving("failure", commit), [-1, -2]), data=[-2])
    assert ([finding["node"] for finding in failed["findings"]], values()) == (["require", "save"], [-1])


@both_commits
def test_a_failure_branch_that_counts_on_from_a_store_counts_once(commit):
    count = read(inside="each", operation="count", includePending=True), save("{{ read.payload.value + 1 }}")
    edges = [*EDGES, link("require", "read", when="failure"), link("read", "save")]
    failed = run(define(*START, POSITIVE, *count, edges=edges, commit=commit), [-1])
    assert ([again(failed)["status"] for _ in range(2)], values()) == (["failed"] * 2, [1])


def test_equal_lines_of_a_repeat_on_a_failure_branch_are_each_stored_once():
    nodes = require(False, "no", None), *gate("each.payload.index < 1"), save()
    edges = [link("upload", "data"), link("data", "no"), link("no", "each", when="failure")]
    edges += [link("read", "require"), link("loop", "save")]
    failed = run(define(*START, *nodes, edges=edges, stores=STORES), [5, 5, 6])
    fill(("k", True), store="allowed")
    assert ([again(failed)["status"] for _ in range(2)], values()) == (["failed"] * 2, [5, 5, 6])


def test_a_step_that_has_written_does_not_fail_on_its_own_key():
    edges = [link("upload", "each"), link("read", "require"), link("loop", "save", when="always")]
    failed = run(define(repeat(), *gate("false"), save(ifExists="fail"), edges=edges, stores=STORES), [1])
    fill(("k", True), store="allowed")
    assert (again(failed)["status"], values()) == ("completed", [1])


def test_a_repeat_on_a_passs_failure_branch_does_not_block_a_correction():
    body = POSITIVE, repeat("inner", "each", times=1), save("bad", inside="inner")
    failed = run(
        define(*START, *body, edges=[*EDGES, link("require", "inner", when="failure")], correctable=["data"]), [-1]
    )
    assert (again(failed, data=[1])["status"], values()) == ("completed", ["bad"])


@pytest.mark.parametrize(
    ("start", "change"),
    [({"n": []}, {"append": {"n": EACH}}), ({"n": 0}, {"set": {"n": EACH}})],
    ids=["an array that is read", "a variable that is set to the value that it had"],
)
def test_a_retry_is_refused_once_a_later_pass_has_carried_a_variable_on(start, change):
    body = *gate("each.payload.item != 7"), node("change", "variable", change, inside="each"), save("{{ vars.n }}")
    failed = run(define(node("start", "variable", set=start), repeat(onError="report"), *body, stores=STORES), [7, 0])
    fill(("k", True), store="allowed")
    with pytest.raises(Conflict, match=r"vars\.n"):
        again(failed)


def test_corrected_items_are_stored_although_the_repeat_had_completed_by_logging_their_rejection():
    each = repeat(source="{{ data.payload }}", onError="continue")
    body = POSITIVE, save(), save(name="log", store="rejected")
    all_stored = require("{{ each.metadata.errorCount == 0 }}", "all_stored", None)
    edges = [*EDGES, link("each", "all_stored"), link("require", "save"), link("require", "log", when="failure")]
    pipeline = define(START[0], each, *body, all_stored, edges=edges, stores=["main", "rejected"], correctable=["data"])
    done = again(run(pipeline, [-1, -2]), data=[1, 2])
    assert (done["status"], values(), values("rejected")) == ("completed", [1, 2], [-1, -2])
