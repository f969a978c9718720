"""No total silently misses the run's own held writes, or entries that a Store prunes."""

import pytest

from tests.promises.building import SPENT, budget, check, look, pipeline, save
from tests.support.admin import staff
from tests.support.pipelines import ITEM, compute, failure, link, loop, node

LINE = save(60, inside="loop", key=ITEM)


def total(operation="sum", **config):
    return look("spent", inside="loop", key=ITEM, operation=operation, **config)


@pytest.mark.parametrize("operation", ["sum", "count"])
def test_a_checked_total_fails_only_if_it_really_misses_a_write(desk, operation):
    definition = pipeline(loop(), total(operation), check("spent.payload.value < 1", inside="loop"), LINE)
    failed = desk.run(definition, ["a", "a"])
    assert failure(failed) == ("pending_not_read", "spent", 1)
    assert "includePending to true" in failed["error"]["message"] and "false" in failed["error"]["message"]
    assert desk.run(definition, ["a", "b"])["committed"] == 2


@pytest.mark.parametrize(("choice", "committed"), [(True, 0), (False, 2)])
def test_either_choice_settles_it(desk, choice, committed):
    nodes = total(includePending=choice), check("spent.payload.value + 60 <= 100", inside="loop")
    assert desk.run(pipeline(loop(), *nodes, LINE), ["a", "a"])["committed"] == committed


@pytest.mark.parametrize(
    "users",
    [
        [
            compute("left", {"sum": "{{ 100 - spent.payload.value }}"}, "loop"),
            check("left.payload.sum > 0", inside="loop"),
        ],
        [node("keep", "variable", set={"last": "{{ spent.payload.value }}"}, inside="loop"), check("vars.last < 99")],
        [check("loop.payload.outputs | map(attribute='spent.value') | max < 99")],
        [node("large", "filter", {"source": "{{ loop.payload.outputs }}", "if": "{{ item.spent.value > 50 }}"})],
        [node("all", "merge"), check("all.payload.outputs[1].spent.value < 50")],
    ],
)
def test_a_check_may_get_the_total_by_way_of_other_nodes(desk, users):
    start = node("start", "variable", set={"last": 0})
    assert failure(desk.run(pipeline(start, loop(), total(), LINE, *users), ["a", "a"]))[0] == "pending_not_read"


def test_a_condition_on_an_edge_counts_as_a_check(desk):
    edges = [link("upload", "loop"), link("spent", "save", {"if": "{{ spent.payload.value < 50 }}"})]
    assert failure(desk.run(pipeline(loop(), total(), LINE, edges=edges), ["a", "a"]))[0] == "pending_not_read"


def test_a_value_that_is_written_back_fails_whatever_the_operation(desk):
    desk.add("main", "k", 100)
    nodes = look("left", inside="loop"), save("{{ left.payload.value - loop.payload.item }}", inside="loop")
    assert (failure(desk.run(pipeline(loop(), *nodes), [10, 20]))[0], desk.values()) == ("pending_not_read", [100])


@pytest.mark.parametrize(
    "nodes",
    [
        [total("latest"), check("not spent.payload.found", inside="loop")],
        [total(), save("{{ spent.payload.value }}", "noted", "loop", "log")],
        [total(), check("loop.payload.outputs | length == 2")],
        [
            total(),
            compute("line", {"before": "{{ spent.payload.value }}", "amount": 1}, "loop"),
            check("loop.payload.outputs | sum('line.amount') == 2"),
        ],
        [total(), check("true", inside="loop", message="{{ spent.payload.value }}")],
        [
            total(),
            compute("both", {"sum": "{{ spent.payload.value }}", "ok": True}, "loop"),
            check("both.payload.ok", inside="loop"),
        ],
    ],
)
def test_other_reads_see_committed_entries(desk, nodes):
    assert desk.run(pipeline(loop(), *nodes, LINE), ["a", "a"])["status"] == "completed"


@pytest.mark.parametrize("query", ["wait=true", "dryRun=true"])
def test_it_holds_across_branches_under_commit_run(desk, query):
    edges = [link("upload", "save"), link("upload", "spent"), link("spent", "check")]
    definition = pipeline(save(), SPENT, check("spent.payload.value == 0"), edges=edges, commit="run")
    assert failure(desk.run(definition, 1, query)) == ("pending_not_read", "spent", None)
    assert desk.warnings(definition) == [("pending_not_read", "spent")]
    assert failure(desk.run(definition | {"commit": "step"}, 1, query))[0] == "validation_failed"


@pytest.mark.parametrize(
    ("pruning", "reading", "warns"),
    [
        ({"maxEntriesPerKey": 5}, {"operation": "sum"}, True),
        ({"maxAgeDays": 30}, {"operation": "count"}, True),
        ({"maxAgeDays": 30}, {"operation": "sum", "withinDays": 31}, True),
        ({"maxAgeDays": 30}, {"operation": "sum", "withinDays": 30}, False),
        ({"maxEntriesPerKey": 5}, {"operation": "latest"}, False),
        ({}, {"operation": "sum"}, False),
    ],
)
def test_publishing_warns_of_a_total_over_a_store_that_prunes(api, desk, pruning, reading, warns):
    assert api.request("PUT", "stores/main", pruning).status == 201
    assert desk.warnings(pipeline(look("spent", **reading))) == [("total_of_pruned_store", "spent")] * warns


def test_the_stores_form_warns_too(api):
    api.publish(budget())
    admin, warning = staff("admin"), "drop out of the totals taken by spent in test"
    pages = {
        store.slug: f"/admin/stores/store/{store.pk}/change/"
        for store in admin.get("/admin/stores/store/").context["cl"].result_list
    }
    assert (warning in admin.get(pages["main"]).text, warning in admin.get(pages["log"]).text) == (True, False)
    assert warning not in admin.post(pages["main"], {}, follow=True).text
    assert warning in admin.post(pages["main"], {"max_age_days": 7}, follow=True).text
