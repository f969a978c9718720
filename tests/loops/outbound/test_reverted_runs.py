"""Nothing goes out for a run that is reverted."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.utils import timezone

from loops.models import Delivery, Run
from tests.support.admin import staff
from tests.support.migrations import migrate_data
from tests.support.pipelines import define, node, run, work_off
from tests.support.processes import eventually
from tests.support.receivers import Reply


@pytest.fixture
def paying(database, receiver):
    return define(node("pay", "callback", url=receiver.url), slug="pay")


def delivery_of(api, done):
    [delivery] = api.get(f"deliveries?run={done['id']}")["results"]
    return delivery


@pytest.mark.parametrize(
    ("reply", "before", "after"),
    [
        (None, "pending", "cancelled"),
        (503, "pending", "cancelled"),
        (410, "failed", "cancelled"),
        (200, *["delivered"] * 2),
    ],
)
def test_a_revert_cancels_what_has_not_arrived_and_nothing_is_resent(api, receiver, paying, reply, before, after):
    done = run(paying)
    if reply:
        receiver.replies = [Reply(reply)]
        work_off()
    assert delivery_of(api, done)["status"] == before
    api.post(f"runs/{done['id']}/revert")
    delivery, sent = delivery_of(api, done), len(receiver.requests)
    assert (delivery["status"], delivery["nextAttemptAt"]) == (after, None)
    assert api.post(f"deliveries/{delivery['id']}/resend").refusal == (409, "run_reverted")
    work_off(early=True)
    assert (len(receiver.requests), api.get(f"deliveries?status={after}")["results"]) == (sent, [delivery])


def test_the_deliveries_of_children_are_cancelled_and_those_of_other_runs_are_not(api, receiver, paying):
    receiver.replies = [Reply(503)]
    other = run(paying)
    parent = run(define(node("parts", "split", source="{{ upload.payload }}", size=1, pipeline="pay")), [1, 2])
    work_off()
    assert api.post(f"runs/{parent['id']}/revert").status == 200
    assert len(api.get("deliveries?status=cancelled")["results"]) == 2
    assert delivery_of(api, other)["status"] == "pending"
    assert b'lineloop_deliveries{pipeline="pay",status="pending"} 1.0' in api.request("GET", "/metrics").content


@pytest.mark.parametrize(("reply", "status"), [(200, "delivered"), (503, "cancelled")])
def test_an_attempt_under_way_is_recorded_as_it_ends_and_is_the_last(api, receiver, paying, reply, status):
    def work():
        try:
            work_off()
        finally:
            connection.close()

    receiver.replies = [lambda *request: receiver.hold(*request) and Reply(reply)]
    done = run(paying)
    with ThreadPoolExecutor(1) as worker:
        sending = worker.submit(work)
        eventually(lambda: receiver.requests)
        reverted = api.post(f"runs/{done['id']}/revert")
        receiver.released.set()
        sending.result()
    delivery = delivery_of(api, done)
    assert (reverted.status, delivery["status"], delivery["attempts"], delivery["nextAttemptAt"]) == (
        200,
        status,
        1,
        None,
    )


def test_the_admin_resends_only_for_runs_that_are_not_reverted(api, paying):
    reverted, kept = run(paying), run(paying)
    api.post(f"runs/{reverted['id']}/revert")
    admin, ids = staff("admin"), [delivery_of(api, each)["id"] for each in (reverted, kept)]
    assert ["/resend/" in admin.get(f"/admin/loops/delivery/{id}/change/").text for id in ids] == [False, True]
    selected = {"action": "resend", "_selected_action": ids, "confirmed": "yes"}
    page = admin.post("/admin/loops/delivery/", selected, follow=True)
    assert "1 delivery was queued again" in page.text and "was not queued again. Its run is reverted" in page.text
    assert delivery_of(api, reverted)["status"] == "cancelled"


def test_the_upgrade_cancels_what_an_earlier_revert_left_in_the_outbox(api, paying):
    pending, failed, delivered, kept = runs = [run(paying) for _ in range(4)]
    Delivery.objects.filter(run=failed["id"]).update(status="failed")
    Delivery.objects.filter(run=delivered["id"]).update(status="delivered")
    Run.objects.exclude(pk=kept["id"]).update(reverted_at=timezone.now())
    migrate_data("loops", "0002_cancelled_deliveries")
    assert [delivery_of(api, each)["status"] for each in runs] == ["cancelled", "cancelled", "delivered", "pending"]
    assert delivery_of(api, pending)["nextAttemptAt"] is None
