"""Filter, classify and merge, and where every node may stand."""

from decimal import Decimal

import pytest

from common.values.codec import encode
from loops.contract.node_type import NodeType
from loops.contract.registry import NODE_TYPES
from loops.definitions.publishing import check
from tests.support.pipelines import compute, define, failure, link, loop, node, run, statuses, warnings

pytestmark = pytest.mark.usefixtures("database")

KEEP = define(node("keep", "filter", {"source": "{{ upload.payload }}", "if": "{{ item.n > 1 }}"}), result="keep")


@pytest.mark.parametrize("kind", [name for name, kind in NODE_TYPES.items() if not kind.in_loop])
def test_a_loop_refuses_the_node_and_says_where_to_put_it(kind):
    report = check(define(loop(), node("inner", kind, inside="loop")))
    [detail] = [fault["detail"] for fault in report.faults if fault["code"] == "node_not_allowed"]
    assert "cannot be inside a Loop" in detail
    assert NodeType.loop_advice != NODE_TYPES[kind].loop_advice and NODE_TYPES[kind].loop_advice in detail


def test_a_filter_keeps_order_and_digits():
    assert (
        encode(run(KEEP, [{"n": 3}, {"n": 1}, {"n": Decimal("2.50")}])["result"]) == b'{"items":[{"n":3},{"n":2.50}]}'
    )


def test_a_filter_names_the_item_that_it_cannot_judge():
    failed = run(KEEP, [{"n": 3}, {"m": 1}])
    assert failure(failed)[0] == "expression_error"
    assert failed["error"]["message"].startswith("At source[1]: item.n is missing")
    assert failure(run(KEEP, {"n": 3}))[0] == "source_not_array"


@pytest.mark.parametrize(("total", "label"), [(5000, "large"), (50, "usual"), (-1, "other")])
def test_the_first_class_that_matches_wins(total, label):
    classes = [
        {"label": "large", "if": "{{ upload.payload > 1000 }}"},
        {"label": "usual", "if": "{{ upload.payload > 0 }}"},
    ]
    assert run(define(node("kind", "classify", classes=classes), result="kind"), total)["result"] == {"label": label}


def merged(first, second, condition=True):
    nodes = compute("b", second), compute("a", first), node("both", "merge")
    edges = [link("upload", "a"), link("upload", "b", {"if": condition}), link("a", "both"), link("b", "both")]
    return run(define(*nodes, edges=edges, result="both"))


def test_a_merge_follows_the_order_of_its_edges_and_not_of_the_nodes():
    assert encode(merged({"x": 1, "y": 1}, {"z": 2, "x": 2})["result"]) == b'{"x":2,"y":1,"z":2}'
    assert merged([1], [2, [3]])["result"] == [1, 2, [3]]


def test_a_merge_joins_the_items_of_filters_and_never_doubles_the_lines_of_two_copies():
    assert merged({"items": [1]}, {"items": [2]})["result"] == {"items": [1, 2]}
    assert merged({"lineItems": [1]}, {"lineItems": [2]})["result"] == {"lineItems": [2]}


@pytest.mark.parametrize(
    ("first", "second", "fields"),
    [
        ({"lines": [1]}, {"lines": [2]}, ["lines"]),
        ({"items": [1], "n": 1}, {"items": [2]}, ["items"]),
        ({"items": [1]}, {"items": [2]}, []),
        ({"lines": [1], "n": 1, "none": []}, {"lines": [1], "n": 2, "none": [3]}, []),
    ],
)
def test_a_merge_warns_of_an_array_that_it_loses(first, second, fields):
    assert [finding["field"] for finding in merged(first, second)["findings"]] == fields


def test_a_merge_joins_the_items_of_filters_beside_other_objects():
    nodes = (
        compute("a", {"items": [1]}),
        compute("b", {"number": "7"}),
        compute("c", {"items": [2]}),
        node("all", "merge"),
    )
    edges = [edge for name in "abc" for edge in (link("upload", name), link(name, "all"))]
    assert run(define(*nodes, edges=edges, result="all"), 1)["result"] == {"items": [1, 2], "number": "7"}


def test_a_merge_passes_over_branches_that_did_not_run_or_gave_null():
    assert merged("a", [2], condition=False)["result"] == "a"
    assert merged("{{ none }}", [2])["result"] == [2]


def test_a_merge_drops_nothing_that_it_cannot_join():
    failed = merged({"x": 1}, [2])
    assert failure(failed)[0] == "merge_failed"
    assert "a gave an object, b gave an array" in failed["error"]["message"]


def test_a_merge_counts_as_reading_a_review():
    assert warnings(define(node("review", "review", value=1), node("both", "merge"))) == []


def test_a_dry_run_skips_what_depends_on_a_call_through_a_merge_a_variable_or_an_edge():
    nodes = [
        node("ask", "http", url="{{ upload.payload }}"),
        node("both", "merge"),
        node("keep", "variable", set={"rate": "{{ ask.payload.body }}"}),
        compute("use", "{{ vars.rate }}"),
        compute("fork", 1),
        compute("branch", 2),
    ]
    definition = define(*nodes)
    definition["edges"][-1]["if"] = "{{ ask.payload.status == 200 }}"
    done = run(definition, dry_run=True)
    assert done["status"] == "completed"
    assert [name for name, status in statuses(done).items() if status != "skipped"] == ["upload", "fork"]
