"""A run is retried after a Repeat, or a Repeat is what reports its failure."""

import pytest

from common.exceptions import Conflict
from loops.engine.records import rows as pass_rows
from loops.expressions import sizes
from tests.loops.nodes.repeat.building import EACH, INDEX, again, call, gate, repeat, save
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
    values,
)
from tests.support.receivers import Reply

pytestmark = pytest.mark.usefixtures("database")
DATA = compute("data", "{{ upload.payload }}")


def reporting(*body, commit="step"):
    """A Loop that checks all items, and a catch branch that goes through its findings."""
    lines = [loop("{{ data.payload }}", onError="report"), require("{{ loop.payload.item > 0 }}")]
    nodes = [DATA, *lines, node("caught", "catch"), repeat(source="{{ run.findings }}"), *body]
    edges = [link("upload", "data"), link("data", "loop"), link("caught", "each")]
    return define(*nodes, edges=edges, commit=commit, correctable=["data"])


def sent(done):
    return [each.message for each in row(done).deliveries.order_by("created_at")]


@pytest.mark.parametrize("commit", ["step", "run"])
def test_a_repeat_on_a_failure_branch_reports_each_failure_in_full(receiver, commit):
    tell = node("tell", "callback", inside="each", url=receiver.url, body="{{ each.payload.item.itemIndex }}")
    done = again(run(reporting(tell, commit=commit), [-1, -1, 1, 1]), data=[1, -1, -1, -1])
    assert [each["body"] for each in sent(done)] == [0, 1, 1, 2, 3]


def test_an_output_in_a_repeat_on_a_failure_branch_knows_the_runs_error(receiver):
    done = run(reporting(node("tell", "callback", inside="each", url=receiver.url)), [-1])
    assert [each["body"]["error"] for each in sent(done)] == [done["error"]]


def test_a_repeat_that_failed_on_a_failure_branch_does_not_write_again(monkeypatch):
    monkeypatch.setattr(pass_rows, "KEPT_PASSES", 1)
    definition = reporting(require("{{ each.payload.index < 2 }}", "early", "each"), save(INDEX))
    definition["edges"].append(link("early", "save"))
    done = again(run(definition, [-1, -1, -1]))
    assert (failure(done), values()) == (("validation_failed", "require", 0), [0, 1])


def test_what_a_failure_wrote_within_a_pass_that_was_not_kept_is_not_written_again(monkeypatch):
    monkeypatch.setattr(pass_rows, "KEPT_PASSES", 0)
    outer = repeat("outer", source="{{ data.payload }}")
    inner = repeat(inside="outer", source="{{ outer.payload.item }}", onError="continue")
    body = [require("{{ each.payload.item > 0 }}", inside="each"), save(name="log")]
    edges = [link("upload", "data"), link("data", "outer"), link("require", "log", when="failure")]
    done = run(define(DATA, outer, inner, *body, edges=edges, correctable=["data"]), [[-1], None])
    assert (again(done, data=[[-1], [1]])["status"], values()) == ("completed", [-1])


def test_an_array_that_later_passes_have_read_and_carried_on_cannot_be_retried():
    start = node("start", "variable", set={"seen": []})
    first, last = (node(name, "variable", append={"seen": EACH}, inside="each") for name in ("first", "last"))
    body = [first, save("{{ vars.seen | length }}"), *gate("false"), last]
    done = run(define(start, repeat(onError="report"), *body, stores=["main", "allowed"]), ["a", "b"])
    with pytest.raises(Conflict, match=r"vars\.seen"):
        again(done)


def test_a_total_that_the_failed_pass_had_added_to_already_is_right_after_a_retry():
    start = node("start", "variable", set={"total": 0})
    add = node("add", "variable", set={"total": "{{ vars.total + each.payload.item }}"}, inside="each")
    nodes = start, repeat(onError="report"), add, *gate("each.payload.item != 10"), save("{{ vars.total }}")
    done = run(
        define(*nodes, compute("sum", "{{ vars.total }}"), stores=["main", "allowed"], result="sum"), [1, 10, 100]
    )
    fill(("k", True), store="allowed")
    assert (again(done)["result"], values()) == (111, [1, 111, 11])


@pytest.mark.parametrize("commit", ["step", "run"])
@pytest.mark.parametrize("shape", ["reads first", "adds first", "adds last", "its own"])
def test_a_total_over_calls_that_all_failed_is_right_after_a_retry_or_that_is_refused(receiver, shape, commit):
    def add(value, name="total"):
        return node("add", "variable", set={name: f"{{{{ {value} }}}}"}, inside="each")

    more, ask = "vars.total + each.payload.item", call(receiver)
    body = {
        "reads first": [compute("next", f"{{{{ {more} }}}}", "each"), ask, add("next.payload")],
        "adds first": [add(more), ask],
        "adds last": [ask, add(more)],
        "its own": [add(0, "own"), ask, add(f"vars.own + {more}") | {"name": "then"}],
    }[shape]
    nodes = node("start", "variable", set={"total": 0}), repeat(onError="report"), *body, compute("end", "{{ vars }}")
    receiver.replies = [Reply(500), Reply(500), Reply()]
    failed = run(define(*nodes, commit=commit, result="end"), [1, 10])
    if shape == "reads first" or (shape, commit) == ("adds first", "run"):
        with pytest.raises(Conflict, match=r"vars\.total"):
            again(failed)
    else:
        assert again(failed)["result"] == {"total": 11}


@pytest.mark.parametrize("commit", ["step", "run"])
def test_a_count_of_failures_forbids_no_retry(receiver, commit):
    count = node("count", "variable", set={"failed": "{{ vars.failed + 1 }}"}, inside="each")
    nodes = node("start", "variable", set={"failed": 0}), repeat(onError="report"), call(receiver), count
    edges = [link("upload", "start"), link("start", "each"), link("call", "count", when="failure"), link("each", "end")]
    receiver.replies = [Reply(500), Reply(), Reply(500), Reply()]
    failed = run(define(*nodes, compute("end", "{{ vars }}"), edges=edges, commit=commit, result="end"), [1, 2, 3])
    assert again(failed)["result"] == {"failed": 0}


def test_a_retry_keeps_the_pages_of_a_repeat_whose_edge_had_no_answer():
    fill(("a", 1), ("b", 2))
    each = repeat(store="main", pageSize=1, onError="continue")
    edges = [link("upload", "each"), link("each", "after", {"if": "{{ 1 / (1 - each.metadata.errorCount) > 0 }}"})]
    edges += [link("read", "require"), link("loop", "save")]
    nodes = [each, *gate("each.payload.isFirst"), save(9), compute("after", 1)]
    done = run(define(*nodes, edges=edges, stores=["main", "allowed"]))
    fill(("k", True), store="allowed")
    assert (failure(done)[0], again(done)["status"], values()) == ("expression_error", "completed", [1, 2, 9, 9])


def test_a_repeat_whose_results_grow_too_large_still_counts_what_it_stored(monkeypatch):
    monkeypatch.setattr(sizes, "MAX_VALUE_BYTES", 25)
    done = run(define(repeat(collect=EACH), save(1)), ["x" * 10] * 5)
    assert (failure(done)[0], done["committed"], step(done, "each")["committed"]) == ("expression_error", 3, 3)
