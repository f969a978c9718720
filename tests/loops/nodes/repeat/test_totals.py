"""A total counts the lines that are stored, however a pass or its Repeat fails."""

import pytest

from tests.loops.nodes.repeat.building import EACH, call, repeat, save
from tests.support.pipelines import compute, define, link, node, require, run, values

pytestmark = pytest.mark.usefixtures("database")


def counted(commit, fails_in, on_error, dry_run):
    change = {"set": {"total": "{{ vars.total + each.payload.item }}"}, "append": {"seen": EACH}}
    nodes = [
        node("start", "variable", set={"total": 0, "seen": [], "bad": []}),
        repeat(onError=on_error, collect="{{ 1 / (each.payload.item - 10) }}"),
        save(),
        node("add", "variable", change, inside="each"),
        require("{{ each.payload.item != 10 }}" if fails_in == "a step" else True, inside="each"),
        node("note", "variable", append={"bad": EACH}, inside="each"),
        compute("end", "{{ vars }}"),
    ]
    edges = [link("upload", "start"), link("start", "each"), link("save", "add"), link("add", "require")]
    edges += [link("require", "note", when="failure"), link("each", "end")]
    edges += [link("each", "end", when="failure", recover=True)]
    return run(define(*nodes, edges=edges, commit=commit, result="end"), [1, 10, 100], dry_run=dry_run)


@pytest.mark.parametrize("fails_in", ["a step", "collect"])
@pytest.mark.parametrize(
    ("commit", "on_error", "lines"),
    [
        ("step", "stop", [1, 10]),
        ("step", "report", [1, 10, 100]),
        ("step", "continue", [1, 10, 100]),
        ("run", "stop", []),
        ("run", "continue", [1, 100]),
    ],
)
def test_variables_share_the_fate_of_the_writes(commit, on_error, lines, fails_in):
    tried, done = (counted(commit, fails_in, on_error, dry_run) for dry_run in (True, False))
    bad = [10] if fails_in == "a step" else []
    assert values() == lines
    assert done["result"] == tried["result"] == {"total": sum(lines), "seen": lines, "bad": bad}


def test_under_commit_run_a_failed_pass_that_has_called_is_not_counted_either(receiver):
    add = node("add", "variable", set={"total": "{{ vars.total + each.payload.item }}"}, inside="each")
    body = add, call(receiver), require("{{ each.payload.item != 10 }}", inside="each")
    nodes = node("start", "variable", set={"total": 0}), repeat(onError="continue"), *body, compute("end", "{{ vars }}")
    assert run(define(*nodes, commit="run", result="end"), [1, 10, 100])["result"] == {"total": 101}
