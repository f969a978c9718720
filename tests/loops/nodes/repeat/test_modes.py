"""What the passes go through, and what is left of them."""

from decimal import Decimal

import pytest

from loops.engine.records import rows as pass_rows
from loops.runs.reading import describe_pass
from tests.loops.nodes.repeat.building import EACH, ECHO, INDEX, passes, repeat, save
from tests.support.pipelines import (
    compute,
    define,
    failure,
    faults,
    fill,
    loop,
    node,
    require,
    row,
    run,
    statuses,
    step,
    values,
    warnings,
    write,
)

pytestmark = pytest.mark.usefixtures("database")
# Each way in which passes are run must give the same answers.
every_way = pytest.mark.parametrize(("commit", "dry_run"), [("step", False), ("run", False), ("step", True)])


@every_way
def test_a_pass_knows_its_batch_and_its_place(commit, dry_run):
    collect = "{{ [each.payload, each.metadata.itemCount] }}"
    done = run(define(repeat(batchSize=2, collect=collect), ECHO, commit=commit), [1, 2, 3], dry_run=dry_run)
    assert passes(done, "result") == [
        [{"item": [1, 2], "index": 0, "offset": 0, "isFirst": True, "isLast": False}, 2],
        [{"item": [3], "index": 1, "offset": 2, "isFirst": False, "isLast": True}, 2],
    ]
    assert step(done, "each")["metadata"] == {
        "itemCount": 2,
        "successCount": 2,
        "errorCount": 0,
        "omittedCount": 0,
        "isEmpty": False,
    }


@pytest.mark.parametrize("document", [{"a": 1}, Decimal("1.50"), 0])
def test_an_object_or_a_number_is_one_item(document):
    assert passes(run(define(repeat(), ECHO), document), "item") == [document]


@pytest.mark.parametrize("document", [None, "a,b", True])
def test_anything_else_is_no_source(document):
    done = run(define(repeat(), ECHO), document)
    assert failure(done) == ("source_not_array", "each", None)
    assert ("split" in done["error"]["message"]) is (document == "a,b")


@pytest.mark.parametrize("config", [{}, {"times": 0}, {"store": "main"}])
def test_what_follows_runs_once_also_after_no_pass(config):
    done = run(define(repeat(**config), ECHO, save("{{ each.metadata.isEmpty }}", inside=None)), [])
    assert (done["status"], values()) == ("completed", [True])


@pytest.mark.parametrize("times", [-1, Decimal("1.5"), "3", None])
def test_a_count_is_a_whole_number(times):
    assert failure(run(define(repeat(times="{{ upload.payload }}"), ECHO), times))[0] == "expression_error"


def test_a_do_while_ends_normally_at_its_limit_and_has_no_known_count():
    done = run(define(repeat(until=False, maxIterations=3, collect="{{ each.metadata.itemCount }}"), ECHO))
    assert (done["status"], passes(done, "result"), done["findings"]) == ("completed", [None] * 3, [])


@every_way
def test_until_breaks_after_its_pass(commit, dry_run):
    done = run(define(repeat(times=9, until="{{ echo.payload == 2 }}"), ECHO, commit=commit), dry_run=dry_run)
    assert passes(done, "index") == [0, 1, 2]


def test_an_until_or_collect_that_cannot_be_evaluated_fails_its_pass():
    done = run(define(repeat(collect="{{ 1 / echo.payload }}"), ECHO), [1, 0, 1])
    assert failure(done) == ("expression_error", "each", 1)


def test_too_many_passes_fail_before_the_first():
    done = run(define(repeat(maxIterations=2), save()), [1, 2, 3])
    assert (failure(done)[0], values()) == ("too_many_items", [])


@every_way
def test_pages_hold_the_entries_that_were_there_at_the_start(commit, dry_run):
    fill(*[(f"k{n}", n) for n in range(5)])
    config = {"store": "main", "pageSize": 2, "collect": "{{ each.payload.item | map(attribute='value') | list }}"}
    done = run(define(repeat(**config), save(9), commit=commit), dry_run=dry_run)
    assert (passes(done, "result"), passes(done, "item")) == ([[0, 1], [2, 3], [4]], [None] * 3)
    assert len(done["writes"] if dry_run else values()[5:]) == 3


def test_truncated_pages_are_counted():
    fill(*[("k", n) for n in range(7)])
    done = run(define(repeat(store="main", pageSize=2, maxIterations=2, overLimit="truncate", collect=EACH), ECHO))
    assert [[entry["value"] for entry in page] for page in passes(done, "result")] == [[0, 1], [2, 3]]
    assert (step(done, "each")["metadata"]["omittedCount"], done["findings"][0]["severity"]) == (2, "warning")


@every_way
def test_outer_variables_are_shared_and_inner_ones_are_not(commit, dry_run):
    start = node("start", "variable", set={"total": 0, "seen": []})
    change = {"set": {"total": "{{ vars.total + each.payload.item }}"}, "append": {"seen": EACH, "own": EACH}}
    body = [repeat(collect="{{ vars.own }}"), node("add", "variable", change, inside="each")]
    done = run(define(start, *body, compute("end", "{{ vars }}"), commit=commit), [1, 2, 3], dry_run=dry_run)
    assert step(done, "end")["payload"] == {"total": 6, "seen": [1, 2, 3]}
    assert passes(done, "result") == [[1], [2], [3]]


def test_a_pass_that_reads_an_appended_variable_sees_all_of_it():
    start = node("start", "variable", set={"seen": [0]})
    body = [repeat(collect="{{ vars.seen }}"), node("add", "variable", append={"seen": EACH}, inside="each")]
    assert passes(run(define(start, *body), [1, 2]), "result") == [[0, 1], [0, 1, 2]]


@every_way
def test_the_pager_has_the_first_passes_and_the_failed_ones_in_full(monkeypatch, commit, dry_run):
    monkeypatch.setattr(pass_rows, "KEPT_PASSES", 2)
    body = [require("{{ each.payload.item != 4 }}", inside="each"), save()]
    done = run(define(repeat(times=6, onError="continue"), *body, commit=commit), dry_run=dry_run)
    shown = [describe_pass(row(done), "each", index) for index in range(7)]
    assert [each and (each["item"], each["kept"]) for each in shown] == [
        (0, True),
        (1, True),
        (2, False),
        (3, False),
        (4, True),
        (5, False),
        None,
    ]
    assert statuses(shown[4]) == {"require": "failed", "save": "skipped"}
    assert shown[1]["steps"][1]["payload"] == {"key": "k", "value": 1}


@pytest.mark.parametrize("commit", ["step", "run"])
def test_the_pager_reaches_a_loop_inside_a_repeat(api, commit):
    done = run(define(repeat(batchSize=2), loop(EACH, inside="each"), write(), commit=commit), ["a", "b", "c"])
    assert api.get(f"runs/{done['id']}/steps/loop/items/0?path=1")["item"] == "c"
    assert api.request("GET", f"runs/{done['id']}/steps/loop/items/0").status == 404
    assert step(done, "each")["committed"] == done["committed"] == 3


@pytest.mark.parametrize("kind", ["upload", "catch", "review", "split"])
def test_some_types_cannot_be_inside(kind):
    assert ("node_not_allowed", "inner") in faults(define(repeat(), node("inner", kind, inside="each")))


def test_repeats_nest_three_deep():
    nested = [repeat("a"), repeat("b", "a"), repeat("c", "b"), repeat("d", "c")]
    assert faults(define(*nested[:3], compute("x", 1, "c"))) == []
    assert faults(define(*nested, compute("x", 1, "d"))) == [("node_not_allowed", "d")]


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"times": 1, "store": "main"},
        {"times": 1, "batchSize": 2},
        {"times": 1, "pageSize": 2},
        {"times": 1, "maxIterations": 50_001},
        {"times": 1, "concurrency": 17},
        {"times": 1, "retries": 11},
        {"times": 1, "timeoutSeconds": 0},
    ],
)
def test_a_config_that_makes_no_sense_is_refused(config):
    assert faults(define(node("each", "repeat", config), ECHO)) == [("invalid_config", "each")]


def test_only_until_and_collect_read_the_body():
    assert faults(define(repeat(times="{{ echo.payload }}"), ECHO)) == [("unknown_reference", "each")]


def test_concurrency_that_cannot_apply_is_warned_of():
    start = node("start", "variable", set={"a": []})

    def changing(how):
        return define(start, repeat(concurrency=2), node("change", "variable", {how: {"a": INDEX}}, inside="each"))

    assert warnings(changing("set")) == [("concurrency_ignored", "change")]
    assert warnings(changing("append")) == []


def test_writes_cannot_be_held_in_a_repeat_that_waits():
    definition = define(repeat(), node("wait", "delay", seconds=1, inside="each"), save(), commit="run")
    assert faults(definition) == [("held_writes", "save")]


def test_the_size_of_a_batch_can_be_an_expression():
    definition = define(repeat(batchSize="{{ upload.payload[0] }}", collect=EACH), ECHO)
    assert passes(run(definition, [2, 5, 6]), "result") == [[2, 5], [6]]
    assert failure(run(definition, [0])) == ("expression_error", "each", None)
