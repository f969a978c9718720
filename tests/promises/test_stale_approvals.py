"""Store data in a review's value may change while the review waits."""

import pytest

from tests.promises.building import FITS, SPENT, VENDOR, check, look, pipeline, review, save
from tests.support.pipelines import compute, failure, link, loop, node

SHOWN = review({"amount": "{{ upload.payload }}", "spent": "{{ spent.payload.value }}"})


@pytest.mark.parametrize(("amount", "booked"), [(60, [60]), (40, [40, 40])])
def test_a_check_after_the_review_sees_todays_figure(desk, amount, booked):
    fits = check("review.payload.spent + review.payload.amount <= 100")
    definition = pipeline(SPENT, SHOWN, fits, save("{{ review.payload.amount }}"))
    for run in [desk.run(definition, 1) for _ in range(2)]:
        desk.approve(run, value={"amount": amount, "spent": 0})
    assert desk.values() == booked


def test_what_is_stored_is_what_was_approved(desk):
    desk.add("vendors", "k", "first account")
    run = desk.run(pipeline(VENDOR, review("{{ vendor.payload.value }}"), save("{{ review.payload }}")))
    desk.add("vendors", "k", "second account")
    assert (desk.approve(run)["status"], desk.values()) == ("completed", ["first account"])


def test_a_stale_balance_is_not_written_back_and_a_retry_asks_again(desk):
    nodes = look("balance"), review("{{ balance.payload.value - upload.payload }}"), save("{{ review.payload }}")
    desk.add("main", "k", 100)
    first, second = (desk.run(pipeline(*nodes), amount) for amount in (10, 20))
    desk.approve(first)
    assert (failure(desk.approve(second))[:2], desk.values()) == (("stale_read", "review"), [100, 90])
    assert (desk.retry(second)["status"], desk.reviews(second)[-1]["value"]) == ("waiting", 70)
    assert (desk.approve(second)["status"], desk.values()) == ("completed", [100, 90, 70])


def test_a_stale_field_that_is_checked_and_stored_fails_the_run(desk):
    desk.add("vendors", "k", "active")
    nodes = review({"state": "{{ vendor.payload.value }}"}), check("review.payload.state == 'active'")
    run = desk.run(pipeline(VENDOR, *nodes, save("{{ review.payload }}")))
    desk.add("vendors", "k", "blocked")
    assert (failure(desk.approve(run))[0], desk.values()) == ("stale_read", [])


@pytest.mark.parametrize(("amount", "removes", "booked"), [(60, False, 60), (40, False, 80), (60, True, 60)])
def test_lines_that_carry_a_figure_are_checked_on_todays(desk, amount, removes, booked):
    lines = [{"amount": "{{ upload.payload }}", "spent": "{{ spent.payload.value }}"}, {"amount": 0, "spent": 0}]
    body = (
        check("loop.payload.item.spent + loop.payload.item.amount <= 100", inside="loop"),
        save("{{ loop.payload.item.amount }}", inside="loop"),
    )
    definition = pipeline(SPENT, review(lines), loop("{{ review.payload }}"), *body)
    for run in [desk.run(definition, amount) for _ in range(2)]:
        desk.approve(run, **{"value": [{"amount": amount, "spent": 0}]} if removes else {})
    assert sum(desk.values()) == booked


@pytest.mark.parametrize(
    "nodes",
    [
        [save("{{ review.payload }}")],
        [compute("copy", "{{ review.payload }}"), save({"amount": "{{ copy.payload.amount }}"})],
        [node("copy", "merge"), save({"amount": "{{ copy.payload.amount }}"})],
    ],
)
def test_showing_the_budget_does_not_stop_invoices_that_fit(desk, nodes):
    definition = pipeline(look("spent", operation="sum", path="amount"), FITS, SHOWN, *nodes)
    runs = [desk.run(definition, 40) for _ in range(3)]
    assert [desk.approve(run)["status"] for run in runs] == ["completed", "completed", "failed"]


def test_a_corrected_review_does_not_freeze_the_budget(desk):
    fits = check("review.payload.spent + review.payload.amount <= 100")
    run = desk.reject(desk.run(pipeline(SPENT, SHOWN, fits, save("{{ review.payload.amount }}")), 600))
    desk.retry(run, review={"amount": 60, "spent": 0})
    desk.add("main", "k", 60)
    assert (failure(desk.approve(run))[1], desk.values()) == ("check", [60])


def test_one_price_is_not_checked_while_another_is_stored(desk):
    desk.add("vendors", "k", 60)
    fits = check("spent.payload.value + vendor.payload.value <= 100")
    run = desk.run(pipeline(VENDOR, SPENT, fits, review("{{ vendor.payload.value }}"), save("{{ review.payload }}")))
    desk.add("main", "k", 60)
    desk.add("vendors", "k", 40)
    assert (failure(desk.approve(run))[0], desk.values()) == ("stale_read", [60])


def test_a_run_does_not_go_round_a_review_that_made_edits(desk):
    edges = [link("upload", "vendor"), link("vendor", "review", {"if": "{{ not vendor.payload.found }}"})]
    edges += [link("review", "edited"), link("vendor", "save", when="otherwise")]
    run = desk.run(pipeline(VENDOR, review(), save("{{ review.payload }}", "edited"), save(), edges=edges), 9000)
    desk.add("vendors", "k", "active")
    for done in (desk.approve(run, value=90), desk.retry(run)):
        assert (failure(done)[:2], desk.values()) == (("stale_read", "review"), [])
    assert (desk.retry(run, upload=90)["status"], desk.values()) == ("completed", [90])


def test_an_edit_in_a_review_that_is_asked_late_reaches_the_one_after_it(desk):
    first = review(name="first", if_="{{ vendor.payload.found }}")
    run = desk.run(pipeline(VENDOR, first, review("{{ first.payload }}"), save("{{ review.payload }}")), 9000)
    desk.add("vendors", "k", "doubtful")
    desk.approve(run)
    assert (failure(desk.approve(run, value=90))[0], desk.values()) == ("stale_read", [])
    desk.retry(run)
    assert (desk.approve(run)["status"], desk.values()) == ("completed", [90])
