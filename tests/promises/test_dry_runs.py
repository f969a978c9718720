"""A dry run passes nothing that it did not check."""

import pytest

from tests.promises.building import SPENT, check, look, pipeline, review, save
from tests.support.pipelines import compute, failure, link, loop, node

ERP = node("erp", "http", url="https://erp.example/orders")
OPEN, POSITIVE = "{{ erp.payload.body.open }}", "{{ upload.payload > 0 }}"
ANSWER = "{{ erp.payload.body }}"


def rules(*listed, **config):
    return node("check", "validation", rules=list(listed), **config)


def test_it_fails_with_the_rule_and_still_lists_its_writes(desk, commit):
    done = desk.dry_run(pipeline(ERP, rules({"check": POSITIVE}, {"check": OPEN}), save(), commit=commit), 1)
    assert (failure(done), [write["value"] for write in done["writes"]]) == (("unchecked", "check", None), [1])
    assert OPEN in done["error"]["message"] and POSITIVE not in done["error"]["message"]


@pytest.mark.parametrize("rule", [{"check": POSITIVE}, {"check": POSITIVE, "message": ANSWER, "field": ANSWER}])
def test_the_other_rules_of_the_node_are_evaluated(desk, rule):
    assert failure(desk.dry_run(pipeline(ERP, rules({"check": OPEN}, rule)), -1))[0] == "validation_failed"


@pytest.mark.parametrize(
    "validation",
    [
        rules({"check": OPEN, "severity": "warning"}),
        rules({"check": OPEN}, severity="warning"),
        rules({"check": OPEN, "if": "{{ upload.payload > 1000 }}"}),
        rules({"check": POSITIVE, "if": OPEN}),
        rules({"check": POSITIVE, "message": ANSWER}),
    ],
)
def test_a_rule_that_could_not_fail_the_run_does_not_fail_the_dry_run(desk, validation):
    assert desk.dry_run(pipeline(ERP, validation), 1)["status"] == "completed"


@pytest.mark.parametrize(
    "nodes",
    [
        [rules({"check": "{{ upload.payload > 1000 }}", "if": OPEN})],
        [rules(schema={"type": "object"}, value=ANSWER)],
        [rules(invoice=ANSWER)],
        [node("check", "reconcile", left=[], right=ANSWER, key="{{ item }}")],
        [compute("copy", ANSWER), check("copy.payload | default(true)")],
        [node("all", "merge"), check("all.payload == none")],
        [loop(ANSWER), check("true", inside="loop")],
        [loop([1]), check("erp.payload.body", inside="loop")],
        [node("each", "repeat", times=1), check("erp.payload.body", inside="each")],
        [save(key=ANSWER, name="check", ifExists="fail")],
        [save(ANSWER), SPENT, check("spent.payload.value < 100")],
        [save(ANSWER), node("each", "repeat", store="main"), check("true", inside="each")],
        [node("each", "repeat", until=OPEN), compute("idle", 0, "each"), check("each.payload.passes | length < 5")],
        [rules({"check": OPEN, "severity": "warning"}) | {"name": "warn"}, check("run.findings | length == 0")],
    ],
)
def test_any_check_that_needs_the_answer_is_unchecked(desk, nodes):
    assert failure(desk.dry_run(pipeline(ERP, *nodes), 1))[:2] == ("unchecked", "check")


def test_so_is_one_behind_an_edge_that_cannot_be_decided_unless_another_leads_there(desk):
    edges = [link("upload", "erp"), link("erp", "check", {"if": OPEN})]
    assert failure(desk.dry_run(pipeline(ERP, check("true"), edges=edges)))[0] == "unchecked"
    edges.append(link("upload", "check"))
    assert desk.dry_run(pipeline(ERP, check("true"), edges=edges))["status"] == "completed"


def test_a_duplicate_is_found_without_the_value(desk):
    definition = pipeline(ERP, save(ANSWER, ifExists="fail"))
    assert desk.dry_run(definition)["status"] == "completed"
    desk.add("main", "k", 1)
    assert failure(desk.dry_run(definition))[0] == "key_exists"


def test_a_skipped_write_does_not_hide_what_a_loop_reads(desk):
    body = look("last", inside="loop"), check("not last.payload.found", inside="loop"), save(ANSWER, inside="loop")
    assert desk.dry_run(pipeline(ERP, loop([1, 2]), *body))["status"] == "completed"


def test_a_review_passes_its_value_on_although_its_if_is_unknown(desk):
    assert (
        failure(desk.dry_run(pipeline(ERP, review(if_=OPEN), check("review.payload > 0")), -1))[0]
        == "validation_failed"
    )


def test_a_repeats_body_is_checked_although_its_until_is_unknown(desk):
    nodes = node("each", "repeat", times=2, until=OPEN), check("each.payload.index < 1", inside="each")
    assert failure(desk.dry_run(pipeline(ERP, *nodes))) == ("validation_failed", "check", 1)


class TestSplit:
    PARENT = pipeline(node("parts", "split", source="{{ upload.payload }}", size=1, pipeline="child"))

    def test_each_part_is_checked_after_those_before_it(self, api, desk):
        amount = "upload.payload['items'][0]"
        fits = check(f"spent.payload.value + {amount} <= 100", message="Over the budget")
        api.publish(pipeline(SPENT, fits, save(f"{{{{ {amount} }}}}"), slug="child"))
        assert desk.dry_run(self.PARENT, [60, 40])["status"] == "completed"
        assert desk.dry_run(self.PARENT, [60, 41])["error"]["message"] == "Part 2 would fail: Over the budget"
        assert (api.get("runs?pipeline=child")["results"], desk.values()) == ([], [])

    def test_a_part_that_cannot_be_checked_fails_it_too(self, api, desk):
        api.publish(pipeline(ERP, rules({"check": OPEN}), slug="child"))
        assert failure(desk.dry_run(self.PARENT, [1])) == ("unchecked", "parts", None)

    def test_a_total_that_lacks_the_parts_writes_is_unchecked(self, api, desk):
        api.publish(pipeline(save(60), slug="child"))
        definition = pipeline(self.PARENT["nodes"][1], SPENT, check("spent.payload.value <= 100"))
        assert failure(desk.dry_run(definition, [1, 2]))[:2] == ("unchecked", "check")

    def test_a_skipped_write_leaves_later_parts_unchecked(self, api, desk):
        api.publish(pipeline(SPENT, check("spent.payload.value <= 100"), ERP, save(ANSWER), slug="child"))
        assert desk.dry_run(self.PARENT, [1])["status"] == "completed"
        assert failure(desk.dry_run(self.PARENT, [1, 2]))[0] == "unchecked"


def test_a_key_that_is_written_twice_is_found_without_the_value(desk):
    definition = pipeline(ERP, loop([1, 2]), save(ANSWER, inside="loop", ifExists="fail"))
    assert failure(desk.dry_run(definition)) == ("key_exists", "save", 1)


def test_a_variable_is_known_again_once_it_gets_a_known_value(desk):
    nodes = node("first", "variable", set={"total": ANSWER}), node("second", "variable", set={"total": 1})
    assert desk.dry_run(pipeline(ERP, *nodes, check("vars.total == 1")))["status"] == "completed"
