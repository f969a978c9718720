import pytest

from loops.nodes.transform import Transform
from tests.support.pipelines import compute, define, failure, link, loop, node, run, statuses, step, values, write

pytestmark = pytest.mark.usefixtures("database")

BROKEN = compute("broken", "{{ 1 / 0 }}")


def mark(name):
    return write(value=name, name=name, inside=None)


def test_nodes_run_in_dependency_order_with_ties_as_written():
    edges = [link("upload", "b"), link("upload", "c"), link("b", "a")]
    run(define(mark("a"), mark("b"), mark("c"), edges=edges))
    assert values() == ["b", "a", "c"]


@pytest.mark.parametrize(("number", "ran"), [(20, ["big", "huge", "join"]), (5, ["big", "join"]), (0, ["small"])])
def test_several_ifs_may_fire_and_otherwise_only_if_none_does(number, ran):
    edges = [
        link("upload", "big", {"if": "{{ upload.payload > 1 }}"}),
        link("upload", "huge", {"if": "{{ upload.payload > 10 }}"}),
        link("upload", "small", when="otherwise"),
        link("big", "join"),
        link("huge", "join"),
    ]
    run(define(*map(mark, ["big", "huge", "small", "join"]), edges=edges), number)
    assert values() == ran


@pytest.mark.parametrize(
    ("recover", "status", "ran"),
    [
        (False, "failed", ["handler", "later", "cleanup"]),
        (True, "completed", ["beside", "handler", "later", "cleanup"]),
    ],
)
def test_after_a_failure_only_its_edges_lead_on_unless_it_is_recovered(recover, status, ran):
    edges = [
        link("upload", "broken"),
        link("upload", "beside"),
        link("broken", "next"),
        link("broken", "handler", when="failure", recover=recover),
        link("handler", "later"),
        link("broken", "cleanup", when="always"),
    ]
    done = run(define(BROKEN, *map(mark, ["beside", "next", "handler", "later", "cleanup"]), edges=edges))
    assert (done["status"], values()) == (status, ran)


def test_a_failing_handler_neither_replaces_the_error_nor_stops_other_handlers():
    edges = [link("upload", "broken"), link("broken", "worse", when="failure"), link("broken", "log", when="failure")]
    done = run(define(BROKEN, compute("worse", "{{ broken.payload.x }}"), mark("log"), edges=edges))
    assert (failure(done), values()) == (("expression_error", "broken", None), ["log"])


def test_a_condition_without_an_answer_fails_its_source_before_that_commits():
    edges = [link("upload", "loop"), link("loop", "next", {"if": "{{ loop.metadata.itemCount }}"})]
    done = run(define(loop(), write(), mark("next"), edges=edges), [1])
    assert (failure(done), values()) == (("expression_error", "loop", None), [])


def test_a_crash_in_a_node_fails_its_step_without_showing_its_data(monkeypatch):
    monkeypatch.setattr(Transform, "run", lambda self, frame: {}["the data"])
    done = run(define(compute("a", 1), mark("next")))
    assert (failure(done), statuses(done)["next"]) == (("internal_error", "a", None), "skipped")
    assert "the data" not in done["error"]["message"]


def test_expressions_read_the_run():
    done = run(define(compute("about", "{{ run }}")))
    about = step(done, "about")["payload"]
    assert (about["id"], about["pipeline"], about["startedAt"]) == (done["id"], "test", done["startedAt"])
    assert about["url"] == f"http://127.0.0.1:8000/admin/loops/run/{done['id']}/change/"


def test_a_dry_run_passes_over_only_the_edges_that_read_what_it_skipped():
    saves = [write("k", name, name, inside=None) for name in ("first", "second", "third")]
    edges = [link("upload", "call"), link("call", "first", {"if": "{{ upload.payload > 0 }}"})]
    edges += [link("first", "second", {"if": "{{ call.success }}"}), link("first", "third", when="otherwise")]
    done = run(define(node("call", "http", url="https://erp.example.com"), *saves, edges=edges), 1, dry_run=True)
    assert (done["status"], [each["value"] for each in done["writes"]]) == ("completed", ["first"])
