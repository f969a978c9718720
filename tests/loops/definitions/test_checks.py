import pytest

from loops.contract.registry import NODE_TYPES
from loops.definitions.publishing import check
from tests.support.pipelines import compute, define, faults, link, loop, node, read, require, warnings, write

pytestmark = pytest.mark.usefixtures("database")

BODY = compute("body", 1, "loop")
A, B = compute("a", 1), compute("b", 1)


def test_the_loop_admits_four_types_and_no_other():
    admitted = {
        kind
        for kind in [*NODE_TYPES, "not_invented_yet"]
        if ("node_not_allowed", "inner") not in faults(define(loop(), node("inner", kind, inside="loop")))
    }
    assert admitted == {"transform", "validation", "store", "variable"}


@pytest.mark.parametrize(
    ("definition", "fault"),
    [
        (define(node("loop", "loop"), BODY), ("source_required", "loop")),
        (define(loop(" \n"), BODY), ("source_required", "loop")),
        (define(loop()), ("empty_loop", "loop")),
        (define(loop(maxItems=900), BODY), ("invalid_config", "loop")),
        (define(loop(), BODY, edges=[link("upload", "loop"), link("loop", "body")]), ("edge_crosses_boundary", "body")),
        (
            define(loop(), BODY, write(), edges=[link("upload", "loop"), link("body", "write", when="always")]),
            ("edge_not_allowed", "body"),
        ),
        (define(compute("a", "{{ b.payload }}"), B), ("unknown_reference", "a")),
        (define(compute("a", "{{ a.payload }}")), ("unknown_reference", "a")),
        (define(compute("a", "{{ item }}")), ("unknown_reference", "a")),
        (define(compute("a", "{{ secrets.TOKEN }}")), ("unknown_reference", "a")),
        (define(loop("{{ body.payload }}"), BODY), ("unknown_reference", "loop")),
        (define(loop(), BODY, compute("a", "{{ body.payload }}")), ("unknown_reference", "a")),
        (define(A, edges=[link("upload", "a", {"if": "{{ a.success }}"})]), ("unknown_reference", "upload")),
        (define(A, edges=[link("upload", "a", {"if": "{{ 1 + }}"})]), ("bad_expression", "upload")),
        (define(A, edges=[link("upload", "a", {"if": "upload.success"})]), ("invalid_config", "upload")),
        (define(loop(), write(store="other")), ("unknown_store", "write")),
        (define(compute("vars", 1)), ("invalid_name", "vars")),
        (define(compute("none", 1)), ("invalid_name", "none")),
        (define(compute("my-node", 1)), ("invalid_name", "my-node")),
        (define(A, A, edges=[link("upload", "a")]), ("invalid_name", "a")),
        (define(A, edges=[link("upload", "a"), link("a", "a")]), ("cycle", "a")),
        (define(A, B, edges=[link("upload", "a")]), ("unreachable_node", "b")),
        (define(A, edges=[link("upload", "a"), link("a", "nowhere")]), ("invalid_config", "a")),
        (define(A, edges=[link("upload", "a", recover=True)]), ("invalid_config", "upload")),
        (define(A, compute("b", 1, "a")), ("invalid_config", "b")),
        (define(A | {"confg": {}}), ("invalid_config", "a")),
        (define(node("a", "transfrom")), ("invalid_config", "a")),
        (define(loop(), write(includePending=True)), ("invalid_config", "write")),
        (define(loop(), read(limit=3)), ("invalid_config", "read")),
        (define(node("a", "validation")), ("invalid_config", "a")),
        (define(node("a", "validation", value=1, schema={"type": "nope"})), ("invalid_config", "a")),
        (define(node("a", "validation", value=1, schema={"$ref": "other.json"})), ("invalid_config", "a")),
        (define(loop(), BODY, result="body"), ("invalid_config", None)),
        (define(locale="klingon"), ("invalid_config", None)),
        (define(slug="no spaces"), ("invalid_config", None)),
        (define() | {"nodes": [A]}, ("invalid_config", None)),
        ([], ("invalid_config", None)),
    ],
)
def test_one_mistake_gives_one_fault_at_its_node(definition, fault):
    assert faults(definition) == [fault]


def test_no_fault_hides_another():
    rules = [{"check": "{{ nobody.payload }}", "severty": "warning"}, {"check": "{{ 1 + }}"}]
    definition = define(
        loop(""), node("v", "validation", rules=rules), write(inside=None, value=1, store="x"), colour=1
    )
    assert sorted(faults(definition), key=str) == [
        ("bad_expression", "v"),
        ("empty_loop", "loop"),
        ("invalid_config", "v"),
        ("invalid_config", None),
        ("source_required", "loop"),
        ("unknown_reference", "v"),
        ("unknown_store", "write"),
    ]


def test_a_misspelling_comes_with_a_suggestion():
    report = check(define(loop(onErorr="report"), compute("body", "{{ uplaod.payload }}", "loop")))
    assert [fault["detail"].split("; ")[-1] for fault in report.faults] == [
        "did you mean onError?",
        "did you mean upload?",
    ]


def test_a_pipeline_has_200_nodes_at_most():
    chain = [compute(f"n{index}", 1) for index in range(200)]
    assert faults(define(*chain[:199])) == []
    assert faults(define(*chain)) == [("invalid_config", None)]


def test_a_read_that_may_miss_pending_writes_is_warned_of():
    assert warnings(define(loop(), read(), write())) == [("pending_not_read", "read")]
    assert warnings(define(loop(), read(includePending=False), write())) == []
    after = [loop(), write(), read(inside=None)]
    assert (warnings(define(*after)), warnings(define(*after, commit="run"))) == ([], [("pending_not_read", "read")])


def test_a_forgotten_payload_is_warned_of():
    assert warnings(define(loop(), require("{{ loop.item > 0 }}"))) == [("unknown_key", "require")]


WAIT = node("wait", "delay", seconds=1)
SAVE, LOOK = write(value=1, inside=None), read(inside=None, includePending=False)


def test_a_held_write_must_come_after_every_barrier():
    beside = [link("upload", "wait"), link("upload", "write")]
    on_failure = [link("upload", "write"), link("write", "wait", when="failure")]
    assert faults(define(SAVE, WAIT, commit="run")) == [("held_writes", "write")]
    assert faults(define(WAIT, SAVE, edges=beside, commit="run")) == [("held_writes", "write")]
    assert faults(define(WAIT, SAVE, commit="run")) == faults(define(SAVE, WAIT)) == []
    assert faults(define(SAVE, WAIT, edges=on_failure, commit="run")) == []


def test_a_read_before_a_barrier_needs_no_warning():
    assert warnings(define(LOOK, WAIT, SAVE)) == []


@pytest.mark.parametrize("value", ["upload.payload.sku", "{ upload.payload }", {"a": ["{upload.metadata.size}"]}])
def test_an_expression_without_its_braces_is_warned_of(value):
    assert warnings(define(compute("a", value))) == [("missing_braces", "a")]


def test_other_text_with_dots_is_not():
    assert (
        warnings(define(compute("a", ["order.payload", "upload.pdf", "upload.payload is {{ upload.payload }}"]))) == []
    )


def test_a_fault_in_a_node_does_not_hide_its_unknown_store():
    found = faults(define(write("{{ 1 + }}", 1, inside=None, store="nope")))
    assert found == [("bad_expression", "write"), ("unknown_store", "write")]


def test_an_empty_if_is_not_taken_for_none():
    assert [code for code, _ in faults(define(A, edges=[link("upload", "a", {"if": None})]))] == ["invalid_config"]


def test_a_condition_that_is_partly_outside_its_braces_is_warned_of():
    spilled = "{{ upload.payload }} > 1000"
    definition = define(require(spilled, inside=None), edges=[link("upload", "require", {"if": spilled})])
    assert warnings(definition) == [("missing_braces", "upload"), ("missing_braces", "require")]
