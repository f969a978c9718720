"""A dry run skips what depends on a call, and no more."""

import pytest

from tests.loops.nodes.repeat.building import EACH, repeat
from tests.support.pipelines import compute, define, failure, link, node, require, run, statuses, write

pytestmark = pytest.mark.usefixtures("database")
ASK = node("ask", "http", url="{{ upload.payload }}")
containers = pytest.mark.parametrize("kind", ["loop", "repeat"])


def each(kind, **config):
    return node("each", kind, source="{{ upload.payload }}", **config)


def written(done):
    return [write["value"] for write in done["writes"]]


@containers
def test_a_body_still_checks_and_writes_what_does_not_read_the_answer(kind):
    rate = compute("rate", "{{ ask.payload.body }}", "each")
    body = rate, require("{{ each.payload.item > 0 }}", inside="each"), write(value=EACH, inside="each")
    definition = define(ASK, each(kind), *body, write("k", "{{ rate.payload }}", "converted", "each"))
    assert failure(run(definition, [1, -1], dry_run=True)) == ("validation_failed", "require", 1)
    assert written(run(definition, [1, 2], dry_run=True)) == [1, 2]


@containers
def test_a_variable_that_a_body_sets_from_the_answer_is_unknown_in_later_passes_and_afterwards(kind):
    start = node("start", "variable", set={"total": 0, "count": 0})
    body = [
        write(value="{{ vars.total }}", inside="each"),
        node("add", "variable", set={"total": "{{ ask.payload.body }}"}, inside="each"),
        node("step", "variable", set={"count": "{{ vars.count + 1 }}"}, inside="each"),
    ]
    after = compute("total", "{{ vars.total }}"), compute("all", "{{ vars }}"), compute("count", "{{ vars.count }}")
    done = run(define(start, ASK, each(kind), *body, *after, result="count"), [7, 8], dry_run=True)
    assert (written(done), done["result"]) == ([0], 2)
    assert [name for name, status in statuses(done).items() if status == "skipped"] == ["ask", "total", "all"]


@pytest.mark.parametrize("routes", [False, True])
def test_the_outputs_of_a_loop_that_reads_the_answer_are_unknown_and_its_next_pass_still_runs(routes):
    inner = node("inner", "loop", inside="each", source=[EACH])
    body = [write(value="{{ inner.payload.item }}", inside="inner")]
    body += [compute("rate", 1 if routes else "{{ ask.payload.body }}", "inner")]
    edges = [link("upload", "ask"), link("ask", "each"), link("inner", "sum")]
    edges += [link("write", "rate", {"if": "{{ ask.payload.body }}"} if routes else None)]
    total = write(value="{{ inner.payload.outputs | map(attribute='rate') | sum }}", name="sum", inside="each")
    done = run(define(ASK, repeat(), inner, *body, total, edges=edges), [7, 8], dry_run=True)
    assert (done["status"], written(done)) == ("completed", [7, 8])


@containers
def test_what_lies_behind_an_edge_that_reads_the_answer_is_unknown_with_its_variables(kind):
    add = node("add", "variable", set={"total": "{{ vars.total + 1 }}"}, inside="each")
    body = compute("fork", 1, "each"), add, write(value="{{ add.payload }}", inside="each")
    edges = [link("upload", "start"), link("start", "ask"), link("ask", "each"), link("each", "require")]
    edges += [link("fork", "add", {"if": "{{ ask.payload.body }}"}), link("add", "write"), link("fork", "write")]
    nodes = node("start", "variable", set={"total": 0}), ASK, each(kind), *body
    done = run(define(*nodes, require("{{ vars.total > 0 }}", inside=None), edges=edges), [7, 8], dry_run=True)
    assert (failure(done), written(done), statuses(done)["require"]) == (("unchecked", "require", None), [], "skipped")


def test_a_variable_that_is_set_whatever_the_answer_is_known():
    edges = [link("upload", "ask"), link("ask", "note", {"if": "{{ ask.payload.body }}"}), link("note", "keep")]
    nodes = ASK, compute("note", 1), node("keep", "variable", set={"total": "{{ upload.payload }}"})
    edges += [link("ask", "keep"), link("keep", "require")]
    done = run(define(*nodes, require("{{ vars.total > 0 }}", inside=None), edges=edges), -5, dry_run=True)
    assert failure(done) == ("validation_failed", "require", None)


def test_an_inner_repeat_that_collects_an_answer_runs_in_every_outer_pass():
    inner = repeat("inner", "each", times=1, collect="{{ ask.payload.body }}")
    definition = define(repeat(), inner, ASK | {"parent": "inner"}, write(value=EACH, inside="inner"))
    assert written(run(definition, [7, 8], dry_run=True)) == [7, 8]
