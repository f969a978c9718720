import pytest

from loops.runs.retrying import retry
from tests.support.pipelines import (
    compute,
    define,
    failure,
    faults,
    link,
    node,
    require,
    reread,
    row,
    run,
    values,
    work_off,
    write,
)
from tests.support.processes import eventually

pytestmark = pytest.mark.usefixtures("database")

CHECK, CATCH = require("{{ upload.payload }}", inside=None), node("oops", "catch")


def note(name, value=None):
    return write(value=value or name, name=name, inside=None)


def test_the_branch_runs_only_on_failure_and_after_the_failure_edges():
    edges = [link("upload", "require"), link("require", "edge", when="failure"), link("oops", "log")]
    definition = define(CATCH, note("log", "{{ oops.payload }}"), CHECK, note("edge"), edges=edges)
    assert (run(definition, True)["status"], values()) == ("completed", [])
    failed = run(definition, False)
    assert values() == ["edge", failed["error"]]


def test_a_recovered_failure_does_not_start_it():
    edges = [link("upload", "require"), link("require", "edge", when="failure", recover=True), link("oops", "log")]
    assert run(define(CHECK, note("edge"), CATCH, note("log"), edges=edges), False)["status"] == "completed"
    assert values() == ["edge"]


def test_a_failure_in_the_branch_leaves_the_first_error():
    edges = [link("upload", "require"), link("oops", "broken")]
    failed = run(define(CHECK, CATCH, compute("broken", "{{ 1 / 0 }}"), edges=edges), False)
    assert failure(failed) == ("validation_failed", "require", None)


def test_an_edge_from_it_may_read_any_top_level_node():
    edges = [link("upload", "require"), link("oops", "log", {"if": "{{ not require.success }}"})]
    run(define(CHECK, CATCH, note("log"), edges=edges), False)
    assert values() == ["log"]


def test_the_branch_may_wait_and_commits_although_the_held_writes_are_dropped():
    nodes = note("held"), CHECK, CATCH, node("pause", "delay", seconds="{{ 0.05 }}"), note("log")
    edges = [link("upload", "held"), link("held", "require"), link("oops", "pause"), link("pause", "log")]
    waiting = run(define(*nodes, edges=edges, commit="run"), False)
    eventually(lambda: work_off() or row(waiting).is_finished)
    assert (failure(reread(waiting))[0], values()) == ("validation_failed", ["log"])
    retry(row(waiting), None, {"upload": True})
    work_off()
    assert values() == ["log", "held"]


def test_there_is_at_most_one_and_no_edge_leads_to_it():
    assert faults(define(CATCH, node("second", "catch"), edges=[])) == [("invalid_config", "second")]
    assert ("invalid_config", "oops") in faults(define(CATCH))
