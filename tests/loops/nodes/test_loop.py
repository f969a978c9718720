from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from common.values.codec import encode
from loops.engine.records import embedded
from loops.runs.reading import describe_pass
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
    row,
    run,
    statuses,
    step,
    stored,
    values,
    write,
)
from tests.support.statements import captured_statements
from tests.support.strategies import json_values

pytestmark = pytest.mark.usefixtures("database")

POSITIVE = require("{{ loop.payload.item > 0 }}")


@given(st.lists(json_values, max_size=8), st.integers(0, 12), st.sampled_from(["stop", "report"]), st.booleans())
def test_stores_gain_all_entries_or_none(items, bad, on_error, holds):
    fill(), fill(store="copy")
    before = len(values())
    body = [write(), require(f"{{{{ loop.payload.index != {bad} }}}}"), write(name="again", store="copy")]
    done = run(define(loop(onError=on_error), *body, commit="run" if holds else "step"), items)
    gained = items if bad >= len(items) else []
    assert values()[before:] == values("copy")[before:] == gained
    assert (done["committed"], done["error"] and done["error"]["itemIndex"]) == (
        2 * len(gained),
        bad if bad < len(items) else None,
    )


def queries(definition, count):
    run(definition, [0])
    with captured_statements() as captured:
        assert run(definition, list(range(count, 2 * count)))["committed"] == count
    # The queue's length is counted once a second, whatever is uploaded.
    return len([each for each in captured if "OFFSET 99999" not in each])


@pytest.mark.parametrize(
    "body",
    [
        [write(ITEM)],
        [write(ITEM, ifExists="skip")],
        [compute("sku", "x-{{ loop.payload.item }}", "loop"), read("{{ sku.payload }}", operation="sum"), write(ITEM)],
    ],
    ids=["writes", "ifExists", "reads"],
)
def test_500_items_take_as_many_queries_as_5(body):
    assert queries(define(loop(), *body), 500) == queries(define(loop(), *body), 5)


def test_a_key_that_cannot_be_foreseen_is_still_read():
    fill(("alias", "real"), ("real", 7))
    body = [read(ITEM, name="alias"), read("{{ alias.payload.value }}")]
    assert run(define(loop(), *body, result="loop"), ["alias"])["result"]["outputs"][0]["read"]["value"] == 7


def test_the_limit_is_500_and_the_message_says_what_to_do():
    assert run(define(loop(), write()), [1] * 500)["committed"] == 500
    done = run(define(loop(), write()), [1] * 501)
    assert failure(done) == ("too_many_items", "loop", None)
    assert "501 items, which exceeds the maximum of 500" in done["error"]["message"]
    assert "Repeat" in done["error"]["message"]


def test_report_finds_every_bad_item_whatever_it_fails_of():
    done = run(define(loop(onError="report"), POSITIVE, write(ITEM, ifExists="fail")), [1, "text", -1, 1, 2])
    assert failure(done) == ("expression_error", "require", 1)
    assert [(f["itemIndex"], f["node"]) for f in done["findings"]] == [(1, "require"), (2, "require"), (3, "write")]


def test_report_does_not_blame_an_item_for_a_bad_one_before_it():
    body = [write(), read(operation="sum", includePending=True), require("{{ read.payload.value <= 10 }}")]
    assert [f["itemIndex"] for f in run(define(loop(onError="report"), *body), [4, 60, 5])["findings"]] == [1]


def test_a_pass_never_sees_a_node_of_another_pass():
    nodes = [loop(), compute("n", ITEM, "loop"), compute("big", "yes", "loop")]
    nodes.append(compute("seen", "{{ big.payload | default('no') }}", "loop"))
    edges = [
        link("upload", "loop"),
        link("n", "big", {"if": "{{ n.payload > 9 }}"}),
        link("n", "seen"),
        link("big", "seen"),
    ]
    done = run(define(*nodes, edges=edges, result="loop"), [10, 1])
    assert done["result"]["outputs"] == [{"n": 10, "big": "yes", "seen": "yes"}, {"n": 1, "seen": "no"}]
    assert statuses(describe_pass(row(done), "loop", 1)) == {"n": "completed", "big": "skipped", "seen": "completed"}


def test_the_pager_has_the_failed_item_and_nothing_after_it():
    done = run(define(loop(), POSITIVE, write()), [1, -1, 1])
    failed = describe_pass(row(done), "loop", 1)
    assert (failed["item"], failed["status"], failed["steps"][0]["payload"]["valid"]) == (-1, "failed", False)
    assert describe_pass(row(done), "loop", 2) is describe_pass(row(done), "upload", 0) is None
    assert (step(done, "loop")["payload"], step(done, "loop")["metadata"]) == (None, {"itemCount": 3})


def with_total(*body, **edge):
    add = node("add", "variable", inside="loop", set={"total": "{{ vars.total + loop.payload.item }}", "own": 1})
    nodes = [node("start", "variable", set={"total": 0}), loop(), add, *body, compute("out", "{{ vars }}")]
    edges = [link("upload", "start"), link("start", "loop"), link("loop", "out", **edge)]
    return define(*nodes, edges=edges, result="out")


def test_an_outer_variable_is_shared_and_an_inner_one_belongs_to_its_pass():
    assert run(with_total(), [Decimal("0.1"), Decimal("0.2")])["result"] == {"total": Decimal("0.3")}
    inner = node("add", "variable", inside="loop", append={"own": ITEM})
    outputs = run(define(loop(), inner, result="loop"), [1, 2])["result"]["outputs"]
    assert outputs == [{"add": {"own": [1]}}, {"add": {"own": [2]}}]


def test_a_failed_loop_leaves_variables_as_they_were():
    assert run(with_total(POSITIVE, when="failure", recover=True), [5, -1])["result"] == {"total": 0}


def test_a_growing_array_is_recorded_once_and_read_back_whole():
    nodes = [
        node("start", "variable", set={"seen": []}),
        loop(),
        node("add", "variable", inside="loop", append={"seen": ITEM}),
    ]
    items = [f"item {index} " * 20 for index in range(300)]
    done = run(define(*nodes, result="loop"), items)
    assert [output["add"]["seen"] for output in done["result"]["outputs"]] == [items[: n + 1] for n in range(300)]
    assert len(row(done).steps.get(node="loop").record) < 4 * len(encode(items))


def test_a_body_that_copies_too_much_fails_and_stores_nothing(monkeypatch):
    monkeypatch.setattr(embedded, "_MAX_RECORD_BYTES", 10_000)
    done = run(define(loop(), write(value="{{ upload.payload }}")), list(range(500)))
    assert (failure(done), stored()) == (("expression_error", "loop", None), [])


def test_a_value_cannot_be_nested_without_end():
    wrap = node("wrap", "variable", inside="loop", set={"x": ["{{ vars.x }}"]})
    done = run(define(node("start", "variable", set={"x": 0}), loop(), wrap), [0] * 500)
    assert failure(done)[0] == "expression_error" and "levels deep" in done["error"]["message"]


def test_a_key_made_from_a_variable_is_worked_out_in_its_own_pass():
    fill(("0", "a"), ("1", "b"))
    count = node("count", "variable", inside="loop", set={"n": "{{ vars.n + 1 }}"})
    body = [
        compute("key", "{{ vars.n }}", "loop"),
        read("{{ key.payload }}"),
        count,
        write("x", "{{ read.payload.value }}"),
    ]
    run(define(node("start", "variable", set={"n": 0}), loop(), *body), [0, 0])
    assert values() == ["a", "b", "a", "b"]


def test_its_passes_stay_on_record_when_an_edge_from_it_fails():
    edges = [link("upload", "loop"), link("loop", "after", {"if": "{{ loop.payload.nope }}"})]
    failed = run(define(loop(), write(), compute("after", 1), edges=edges), [1])
    assert (failure(failed)[0], values()) == ("expression_error", [])
    assert describe_pass(row(failed), "loop", 0)["item"] == 1
