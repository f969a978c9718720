from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from common.exceptions import Refusal
from loops.contract.registry import NODE_TYPES
from loops.contract.report import Report
from loops.definitions.compiling import compile_definition
from loops.drawing import draw
from loops.editor import history
from loops.editor.actions import Reply, act
from loops.models import Draft
from tests.support.admin import invoice_pipeline
from tests.support.pipelines import compute, define, link, node, run, write


@pytest.mark.parametrize(
    ("action", "fields", "reason"),
    [
        ("add", {"type": "http", "parent": "loop"}, "cannot be inside a Loop"),
        ("add", {"type": "loop", "after": "line"}, "cannot be inside a Loop"),
        ("add", {"type": "delay", "into": "2"}, "cannot be inside a Loop"),
        ("add", {"type": "upload"}, "only one upload"),
        ("add", {"type": "transform", "parent": "extract"}, "is not a container"),
        ("add", {"type": "nonsense"}, "no node type"),
        ("move", {"node": "extract", "parent": "loop"}, "cannot be inside a Loop"),
        ("move", {"node": "loop", "after": "save"}, "inside itself"),
        ("connect", {"node": "extract", "target": "line"}, "crosses the loop boundary"),
        ("connect", {"node": "save", "target": "loop"}, "crosses the loop boundary"),
        ("connect", {"node": "save", "target": "line"}, "cycle"),
        ("connect", {"node": "line", "target": "check"}, "already"),
        ("when", {"edge": "2", "text": "failure"}, "a failing item fails its Loop"),
        ("rename", {"node": "line", "text": "check"}, "more than one node"),
        ("rename", {"node": "line", "text": "loop"}, "more than one node"),
        ("rename", {"node": "line", "text": "vars"}, "reserved"),
        ("rename", {"node": "loop", "text": ""}, "not an identifier"),
        ("remove", {"node": "upload"}, "starts with a node of type upload"),
        ("remove", {"edge": "9"}, "no such edge"),
        ("enter", {"path": "slug", "operation": "text", "text": "other"}, "no longer exists"),
        ("enter", {"node": "save", "path": "key", "operation": "text", "text": "a\0"}, "NUL"),
    ],
)
def test_an_edit_that_breaks_a_rule_is_refused_with_the_reason(edit, action, fields, reason):
    assert reason in edit().refusal(action, **fields)


def test_other_faults_are_marked_on_their_nodes_and_beside_their_settings(edit):
    editor = edit()
    editor.enter("check", "rules.1.check", "{{ 1 + }}")
    assert {box.name: box.mark.status for box in editor.screen.drawing.boxes if box.mark.status} == {"check": "fault"}
    [(path, [fault])] = [(control.path, control.problems) for control in editor.screen.form.walk() if control.problems]
    assert (path, fault[:12]) == ("rules.1.check", "Syntax error")


def test_a_node_put_into_an_edge_keeps_the_edges_condition_before_it(edit):
    editor = edit(define(compute("a", 1), edges=[link("upload", "a", {"if": "{{ upload.success }}"})]))
    editor.do("add", type="variable", into="0")
    assert editor.definition["edges"] == [
        link("variable", "a"),
        link("upload", "variable", {"if": "{{ upload.success }}"}),
    ]


def test_a_kept_condition_that_reads_the_deleted_node_is_a_fault(edit):
    edges = [link("upload", "a"), link("a", "b"), link("a", "c", {"if": "{{ a.success }}"})]
    editor = edit(define(compute("a", 1), compute("b", 1), compute("c", 1), edges=edges, result="a"))
    editor.do("remove", node="a")
    assert editor.definition["edges"] == [link("upload", "b"), link("upload", "c", {"if": "{{ a.success }}"})]
    assert [fault["code"] for fault in editor.screen.report.faults] == ["unknown_reference"]


BIG, ODD = {"if": "{{ each.payload.item > 2 }}"}, {"if": "{{ each.payload.item % 2 == 1 }}"}
OTHERWISE, FAILURE, ALWAYS = ({"when": when} for when in ("otherwise", "failure", "always"))


def body_with(edges):
    """A Repeat in which `a` and `b` compute, and `c` and `d` store the item, if an edge names them."""
    nodes = [compute("a", 1, "each"), compute("b", 1, "each")]
    nodes += [write(name, "{{ each.payload.item }}", name, "each") for name in "cd"]
    named = {end for edge in edges for end in edge[:2]}
    return define(
        node("each", "repeat", source="{{ upload.payload }}"),
        *(each for each in nodes if each["name"] in named),
        edges=[link("upload", "each"), *(link(*edge) for edge in edges)],
    )


@pytest.mark.parametrize(
    "edges",
    [
        [("b", "c")],
        [("a", "b"), ("b", "c", BIG)],
        [("a", "b"), ("b", "c", BIG), ("b", "d", OTHERWISE)],
        [("a", "b", BIG), ("b", "c")],
        [("a", "b", BIG), ("b", "c", ALWAYS)],
        [("a", "b", BIG), ("b", "c"), ("a", "d", OTHERWISE)],
        [("a", "b", OTHERWISE), ("b", "c"), ("a", "d", BIG)],
        [("a", "b"), ("b", "c", FAILURE), ("a", "c", BIG)],
    ],
)
def test_after_a_node_is_deleted_the_others_run_for_the_same_items(edit, edges):
    editor = edit(body_with(edges))
    before = run(editor.definition, [1, 2, 3, 4], dry_run=True)["writes"]
    editor.do("remove", node="b")
    assert before and run(editor.definition, [1, 2, 3, 4], dry_run=True)["writes"] == before


@pytest.mark.parametrize(
    ("edges", "reason"),
    [
        ([("b", "c", BIG)], "c would lose the condition"),
        ([("a", "b", ODD), ("b", "c", BIG)], "c would lose the condition"),
        ([("a", "b"), ("b", "c", BIG), ("a", "d", OTHERWISE)], "c would lose the condition"),
        ([("a", "b"), ("b", "c", OTHERWISE), ("a", "d", BIG)], "c would lose the condition"),
        ([("a", "b"), ("b", "c", FAILURE)], "c would run for every item"),
        ([("a", "b", BIG), ("a", "d", OTHERWISE)], "d would also run in that node's cases"),
    ],
)
def test_a_node_is_not_deleted_or_moved_where_another_would_then_run_more_often(edit, edges, reason):
    editor = edit(body_with(edges))
    assert reason in editor.refusal("remove", node="b")
    assert reason in editor.refusal("move", node="b", after="upload")


def test_a_container_is_deleted_with_its_body(edit):
    editor = edit()
    editor.do("remove", node="loop")
    assert [node["name"] for node in editor.definition["nodes"]] == ["upload", "extract"]
    assert editor.edges == {("upload", "extract")}


def test_a_node_dropped_where_it_is_keeps_its_edges(edit):
    editor = edit()
    editor.do("move", node="check", parent="loop")
    editor.do("move", node="check", into="2")
    assert editor.definition == invoice_pipeline()


def test_an_emptied_condition_is_a_fault_and_not_an_edge_that_always_fires(edit):
    editor = edit(define(compute("a", 1), edges=[link("upload", "a", {"if": "{{ upload.success }}"})]))
    editor.do("enter", edge="0", path="if", operation="text", text="")
    assert editor.screen.report.faults
    assert editor.get(edge=0).form.children[0].problems


NAMES = st.sampled_from(["upload", "extract", "loop", "line", "check", "save", "transform", "loop2", "catch", ""])
REQUESTS = st.fixed_dictionaries(
    {
        "action": st.sampled_from(["add", "add", "move", "move", "connect", "remove", "rename", "when"]),
        "type": st.sampled_from(sorted(NODE_TYPES)),
        "node": NAMES,
        "target": NAMES,
        "text": NAMES | st.sampled_from(["if", "failure", "recover", "otherwise"]),
        "edge": st.sampled_from("0123"),
    },
    optional={"into": st.sampled_from("0123"), "after": NAMES, "parent": NAMES},
)


@given(st.lists(REQUESTS, min_size=5, max_size=25))
def test_after_any_requests_the_draft_is_drawable_structurally_valid_and_can_be_undone(requests):
    draft = Draft(definition=invoice_pipeline())
    for request in requests:
        before = deepcopy(draft.definition)
        try:
            act(draft, request, Reply(), "anna")
        except Refusal:
            assert draft.definition == before
        drawing, report = draw(draft.definition), Report()
        assert (len(drawing.boxes), len(drawing.arrows)) == tuple(len(draft.definition[k]) for k in ("nodes", "edges"))
        compile_definition(draft.definition, report)
        broken = {"node_not_allowed", "edge_crosses_boundary", "edge_not_allowed", "cycle", "invalid_name"}
        assert broken.isdisjoint(fault["code"] for fault in report.faults)
    for _ in requests:
        history.undo(draft, "anna")
    assert draft.definition == invoice_pipeline()


def test_the_correctable_list_is_chosen_from_a_menu_and_follows_its_nodes(edit):
    editor = edit(define(compute("a", 1), compute("b", 1), write(value=1, inside=None), correctable=["a"]))
    editor.enter("", "correctable", operation="add")
    row = next(control for control in editor.screen.form.walk() if control.path == "correctable.1")
    assert row.options == ["a", "b", "upload"] and row.problems
    editor.enter("", "correctable.1", "b")
    editor.do("rename", node="a", text="code")
    assert editor.definition["correctable"] == ["code", "b"]
    editor.do("remove", node="b")
    assert (editor.definition["correctable"], editor.screen.report.faults) == (["code"], [])
