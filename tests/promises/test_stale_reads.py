"""No write commits on a stale read."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from stores.retention import prune_all
from tests.promises.building import (
    ACTIVE,
    ASK,
    FITS,
    SPENT,
    VENDOR,
    budget,
    calling,
    check,
    look,
    pipeline,
    review,
    save,
)
from tests.support.pipelines import failure, link, loop, node, statuses

HEADER = save(1, "header", store="log")
OVERSPENT = ("validation_failed", "fits", None)


def test_uploads_that_race_past_a_header_do_not_overspend(api, desk):
    api.publish(budget(HEADER))
    with ThreadPoolExecutor(6) as clients:
        statuses = list(clients.map(lambda _: (api.upload(30).status, connection.close())[0], range(6)))
    assert (sorted(statuses), desk.values(), desk.values("log")) == ([200] * 3 + [422] * 3, [30] * 3, [1] * 3)


@pytest.mark.parametrize(("amount", "booked"), [(60, [60]), (40, [40, 40])])
def test_of_invoices_that_wait_together_those_that_fit_are_booked_with_one_approval(desk, commit, amount, booked):
    runs = [desk.run(budget(ASK, commit=commit), amount) for _ in range(2)]
    _, second = (desk.approve(run) for run in runs)
    assert (desk.values(), len(desk.reviews(second))) == (booked, 1)
    assert second["status"] == "completed" if amount == 40 else failure(second) == OVERSPENT
    assert desk.step(second, "spent")["payload"]["value"] == amount


@pytest.mark.parametrize("books_first", [False, True])
def test_a_review_on_a_side_branch_allows_no_overspending(desk, books_first):
    nodes = [save(name="book"), ASK] if books_first else [ASK, save(name="book")]
    edges = [link("upload", "spent"), link("spent", "fits"), *(link("fits", each["name"]) for each in nodes)]
    runs = [desk.run(pipeline(SPENT, FITS, *nodes, edges=edges), 60) for _ in range(2)]
    ends = [desk.approve(run)["status"] if run["status"] == "waiting" else run["status"] for run in runs]
    assert (ends, desk.values()) == (["completed", "failed"], [60])


def test_a_check_on_a_branch_beside_the_write_holds_too(desk):
    edges = [link("upload", "spent"), link("spent", "fits"), link("upload", "review"), link("review", "book")]
    runs = [desk.run(pipeline(SPENT, FITS, ASK, save(name="book"), edges=edges), 60) for _ in range(2)]
    assert ([desk.approve(run)["status"] for run in runs], desk.values()) == (["completed", "failed"], [60])


@pytest.mark.parametrize(("other", "booked"), [(60, [60]), (30, [30, 60])])
def test_a_call_is_not_repeated(desk, receiver, commit, other, booked):
    desk.run(budget(calling(receiver, lambda: desk.add("main", "k", other)), commit=commit), 60)
    assert (desk.values(), len(receiver.requests)) == (booked, 1)


def test_a_call_is_not_made_for_a_vendor_who_was_blocked_during_the_review(desk, receiver):
    desk.add("vendors", "k", "active")
    run = desk.run(pipeline(VENDOR, ACTIVE, ASK, node("pay", "http", url=receiver.url)), 1)
    desk.add("vendors", "k", "blocked")
    assert (failure(desk.approve(run))[1], receiver.requests) == ("active", [])


def test_a_message_is_sent_once_and_a_delay_is_not_waited_again(desk, receiver, commit):
    run = desk.run(
        budget(node("tell", "callback", url=receiver.url), node("pause", "delay", seconds=0), ASK, commit=commit), 40
    )
    paused = desk.step(run, "pause")
    desk.add("main", "k", 40)
    assert (desk.approve(run)["status"], len(receiver.requests), desk.step(run, "pause")) == ("completed", 1, paused)


@pytest.mark.parametrize("container", ["loop", "repeat"])
def test_a_read_inside_a_container_is_asked_again(desk, commit, container):
    for key in "ab":
        desk.add("vendors", key, "active")
    each = node("each", container, source=["a", "b"])
    body = look("vendor", "vendors", "each", "{{ each.payload.item }}"), ACTIVE | {"parent": "each"}
    runs = [desk.run(pipeline(each, *body, ASK, save(), commit=commit), amount) for amount in (1, 2)]
    desk.add("vendors", "b", "active")
    assert desk.approve(runs[0])["status"] == "completed"
    desk.add("vendors", "b", "blocked")
    assert (failure(desk.approve(runs[1])), desk.values()) == (("validation_failed", "active", 1), [1])
    desk.add("vendors", "b", "active")
    assert (desk.retry(runs[1])["status"], desk.values(), len(desk.reviews(runs[1]))) == ("completed", [1, 2], 1)


def test_a_retry_asks_the_budget_again_and_sees_new_master_data(desk, commit):
    definition = budget(VENDOR, ACTIVE, commit=commit)
    runs = [desk.run(definition, 60) for _ in range(2)]
    desk.add("vendors", "k", "active")
    assert desk.retry(runs[0])["status"] == "completed"
    assert (failure(desk.retry(runs[1])), desk.values()) == (OVERSPENT, [60])


def test_a_revert_makes_room_for_a_retry(api, desk, commit):
    first, second = (desk.run(budget(commit=commit), 60) for _ in range(2))
    assert api.post(f"runs/{first['id']}/revert", {"note": "Wrong"}).status == 200
    assert (desk.retry(second)["status"], desk.values()) == ("completed", [60])


def test_a_read_of_an_entry_that_was_reverted_meanwhile_is_stale(api, desk):
    opening = desk.run(pipeline(save(store="vendors"), slug="vendors"), "active")
    run = desk.run(pipeline(VENDOR, ACTIVE, ASK, save()), 1)
    api.post(f"runs/{opening['id']}/revert", {"note": "Wrong"})
    assert (failure(desk.approve(run))[1], desk.values()) == ("active", [])


def test_the_write_has_the_new_answer(desk, commit):
    left = save("{{ balance.payload.value - upload.payload }}")
    desk.add("main", "k", 100)
    for run in [desk.run(pipeline(look("balance"), ASK, left, commit=commit), amount) for amount in (10, 20)]:
        desk.approve(run)
    assert desk.values() == [100, 90, 70]


def test_a_new_answer_takes_another_branch_and_may_need_a_review(desk):
    large = review(name="large", if_="{{ spent.payload.value > 50 }}", editable=False)
    edges = [link("upload", "spent"), link("spent", "large"), link("large", "review")]
    edges += [
        link("review", "save", {"if": "{{ spent.payload.value == 0 }}"}),
        link("review", "header", when="otherwise"),
    ]
    run = desk.run(pipeline(SPENT, large, ASK, save(), HEADER, edges=edges), 1)
    desk.add("main", "k", 60)
    assert (desk.approve(run)["status"], desk.reviews(run)[-1]["node"]) == ("waiting", "large")
    assert (desk.approve(run)["status"], desk.values(), desk.values("log")) == ("completed", [60], [1])
    assert len(desk.reviews(run)) == 2


@pytest.mark.parametrize("other", [0, 1])
def test_the_runs_own_writes_are_no_change(desk, other):
    run = desk.run(budget(save(50, "first"), ASK), 99)
    desk.add("main", "k", other)
    assert (desk.approve(run)["status"], desk.values()) == ("completed", [50, other, 99])


@pytest.mark.parametrize("container", [None, "loop", "repeat"])
def test_a_step_that_would_now_have_written_something_else_fails_the_run(desk, container):
    inside = container and "each"
    each = [node("each", container, source=[1, 2])] if container else []
    noted = save("{{ spent.payload.value }}", "noted", inside, "log")
    run = desk.run(budget(*each, noted, ASK), 10)
    before = desk.values("log")
    desk.add("main", "k", 5)
    failed = desk.approve(run)
    assert "The key 'k' of main has changed since spent read it" in failed["error"]["message"]
    for done in (failed, desk.retry(run)):
        assert (failure(done)[0], desk.values(), desk.values("log")) == ("stale_read", [5], before)


@pytest.mark.parametrize("container", [None, "loop", "repeat"])
def test_a_step_that_would_write_the_same_is_not_repeated(desk, container):
    each = [node("each", container, source=[1])] if container else []
    noted = save("{{ spent.payload.value < 50 }}", "noted", container and "each", "log", ifExists="fail")
    run = desk.run(budget(*each, noted, ASK), 10)
    desk.add("main", "k", 5)
    assert (desk.approve(run)["committed"], desk.values(), desk.values("log")) == (2, [5, 10], [True])


def test_a_step_that_has_written_and_is_no_longer_reached_fails_the_run(desk):
    edges = [link("upload", "spent"), link("spent", "header", {"if": "{{ spent.payload.value == 0 }}"})]
    edges += [link("spent", "review"), link("review", "save")]
    run = desk.run(pipeline(SPENT, HEADER, ASK, save(), edges=edges), 1)
    desk.add("main", "k", 5)
    assert (failure(desk.approve(run))[:2], desk.values()) == (("stale_read", "header"), [5])


def test_no_edge_recovers_from_a_stale_read_but_catch_reports_it(desk, receiver):
    noted = save("{{ spent.payload.value }}", "noted", store="log")
    report = node("oops", "catch"), node("tell", "callback", url=receiver.url)
    edges = [link("upload", "spent"), link("spent", "noted"), link("noted", "review")]
    edges += [link("noted", "review", when="failure", recover=True), link("review", "save"), link("oops", "tell")]
    run = desk.run(pipeline(SPENT, noted, ASK, save(), *report, edges=edges), 1)
    desk.add("main", "k", 5)
    assert (failure(desk.approve(run))[0], desk.values()) == ("stale_read", [5])
    assert [request.json["error"]["code"] for request in receiver.requests] == ["stale_read"]


def test_a_booked_invoice_is_not_failed_by_those_booked_after_it(desk, receiver):
    run = desk.run(pipeline(SPENT, FITS, save(), ASK, node("tell", "callback", url=receiver.url)), 60)
    desk.add("main", "k", 90)
    assert (desk.approve(run)["status"], len(receiver.requests)) == ("completed", 1)


def test_a_childs_writes_are_the_runs_own(desk):
    desk.api.publish(pipeline(save("{{ upload.payload['items'][0] }}"), slug="child"))
    parts = node("parts", "split", source=["{{ upload.payload }}"], size=1, pipeline="child")
    done = desk.run(pipeline(SPENT, FITS, parts, HEADER), 60)
    assert (statuses(done)["header"], desk.values()) == ("completed", [60])


@pytest.mark.parametrize(("other", "ending"), [(40, None), (41, "stale_read")])
def test_a_run_whose_loop_has_booked_goes_on_while_its_check_still_holds(desk, other, ending):
    spent = look("spent", inside="loop", operation="sum", includePending=True)
    body = (
        spent,
        check("spent.payload.value + loop.payload.item <= 100", inside="loop"),
        save("{{ loop.payload.item }}", inside="loop"),
    )
    run = desk.run(pipeline(loop(), *body, ASK, HEADER), [30, 30])
    desk.add("main", "k", other)
    assert ((desk.approve(run)["error"] or {}).get("code"), desk.values("log")) == (ending, [] if ending else [1])


@pytest.mark.parametrize("after", [[], [save(name="paid")]])
def test_a_blocked_vendor_is_not_paid_although_a_header_holds_its_name(desk, receiver, after):
    desk.add("vendors", "k", {"state": "active", "name": "Mill"})
    nodes = (
        check("vendor.payload.value.state == 'active'", "active"),
        save("{{ vendor.payload.value.name }}", "header", store="log"),
    )
    run = desk.run(pipeline(VENDOR, *nodes, ASK, node("pay", "http", url=receiver.url), *after), 1)
    desk.add("vendors", "k", {"state": "blocked", "name": "Mill"})
    assert (failure(desk.approve(run))[1], receiver.requests) == ("active", [])


def test_a_call_is_not_made_if_the_write_after_it_would_be_refused(desk, receiver):
    run = desk.run(pipeline(SPENT, FITS, save(), ASK, node("pay", "http", url=receiver.url), HEADER), 60)
    desk.add("main", "k", 90)
    assert (desk.approve(run)["status"], receiver.requests) == ("failed", [])


@pytest.mark.parametrize(
    "waits", [review("{{ vendor.payload.value.n }}"), node("pause", "delay", seconds="{{ vendor.payload.value.n }}")]
)
def test_a_retry_sees_the_master_data_that_a_waiting_node_lacked(desk, commit, waits):
    run = desk.run(pipeline(VENDOR, waits, commit=commit))
    assert failure(run)[0] == "expression_error"
    desk.add("vendors", "k", {"n": 60})
    assert desk.retry(run)["status"] == "waiting"


def test_a_newly_reached_call_does_not_upset_a_header_that_it_cannot_affect(desk, receiver):
    edges = [link("upload", "spent"), link("spent", "low", {"if": "{{ spent.payload.value > 30 }}"})]
    edges += [link("spent", "header"), link("header", "review"), link("review", "save")]
    definition = pipeline(SPENT, node("low", "http", url=receiver.url), HEADER, ASK, save(), edges=edges)
    for run in [desk.run(definition, 40) for _ in range(2)]:
        desk.approve(run)
    assert (desk.values(), desk.values("log"), len(receiver.requests)) == ([40, 40], [1, 1], 1)


def test_what_the_runs_own_write_has_pruned_is_no_change(api, desk):
    desk.add("main", "k", 100)
    api.request("PUT", "stores/main", {"maxEntriesPerKey": 1})
    run = desk.run(pipeline(VENDOR, look("left"), save("{{ left.payload.value - 1 }}"), ASK, HEADER))
    prune_all()
    desk.add("vendors", "k", "new")
    assert (desk.approve(run)["status"], desk.values()) == ("completed", [99])


def test_publishing_warns_of_a_check_whose_store_another_run_writes(desk):
    desk.api.publish(pipeline(save(), slug="child"))
    onward = node("on", "forward", pipeline="child")
    assert desk.warnings(pipeline(SPENT, FITS, onward)) == [("check_in_other_run", "on")]
    assert desk.warnings(pipeline(VENDOR, ACTIVE, onward)) == []
