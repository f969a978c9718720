"""Store data in a review's value may change while the review waits."""

import pytest

from tests.promises.building import SPENT, VENDOR, check, look, pipeline, review, save
from tests.support.pipelines import failure, loop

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
