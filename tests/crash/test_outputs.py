"""Real workers die between a commit and what it sends. Nothing is lost, and nothing that rolled back goes out."""

import signal

import pytest

from loops.definitions.publishing import publish
from loops.models import Delivery, Run
from tests.crash.test_faults import finished, frozen_worker, wake_and_stop
from tests.support.pipelines import define, node, submit, values, write
from tests.support.processes import eventually

SAVE = write(value="{{ upload.payload }}", inside=None)


@pytest.fixture
def workers(processes, receiver, mailbox):
    """Processes that may reach the test's receiver and mailbox."""
    processes.environment |= {"LINELOOP_ALLOW_NETWORKS": "127.0.0.1/32", "EMAIL_URL": mailbox.url}
    return processes


def kill_a_worker_at(workers, point):
    assert workers.start("worker", LINELOOP_FAULT=f"{point}=KILL").wait(60) == -signal.SIGKILL


def delivered():
    return eventually(lambda: Delivery.objects.filter(status="delivered").first())


@pytest.mark.parametrize(
    ("point", "recorded", "sent"), [("before_commit", 0, 0), ("before_send", 1, 0), ("after_send", 1, 1)]
)
def test_a_callback_outlives_a_kill_and_keeps_its_id(workers, receiver, point, recorded, sent):
    run = submit(define(SAVE, node("tell", "callback", url=receiver.url, body="{{ write.payload }}"), commit="run"), 7)
    kill_a_worker_at(workers, point)
    assert (len(values()), Delivery.objects.count(), len(receiver.requests)) == (recorded, recorded, sent)
    workers.start("worker")
    message = (str(delivered().id), {"key": "k", "value": 7})
    assert [(each.headers["webhook-id"], each.json) for each in receiver.requests] == [message] * (sent + 1)
    assert (finished(run).status, values(), Delivery.objects.count()) == ("completed", [7], 1)


@pytest.mark.parametrize(("point", "sent"), [("before_send", 0), ("after_send", 1)])
def test_an_email_outlives_a_kill_with_its_file_and_its_id(workers, mailbox, point, sent):
    file = node("file", "download", value="{{ upload.payload }}")
    submit(define(file, node("tell", "email", to="books@example.com", attach=["file"]), commit="run"), [7])
    kill_a_worker_at(workers, point)
    assert len(mailbox.messages) == sent
    workers.start("worker")
    message = (f"<{delivered().id}@localhost>", b"[7]")
    arrived = [(each["Message-ID"], next(each.iter_attachments()).get_content()) for each in mailbox.messages]
    assert arrived == [message] * (sent + 1)


def test_a_callback_is_sent_by_another_worker_while_its_own_is_frozen(workers, receiver):
    submit(define(node("tell", "callback", url=receiver.url)), 7)
    frozen = frozen_worker(workers, "before_send")
    workers.start("worker")
    id = str(delivered().id)
    wake_and_stop(frozen)
    assert {each.headers["webhook-id"] for each in receiver.requests} == {id}
    assert Delivery.objects.get().status == "delivered"


@pytest.mark.parametrize(("point", "started"), [("before_commit", 0), ("after_commit", 1)])
def test_a_forward_starts_one_run_wherever_its_worker_is_killed(workers, point, started):
    publish(define(SAVE, slug="next"))
    run = submit(define(node("hand_on", "forward", pipeline="next")), 7)
    kill_a_worker_at(workers, point)
    assert Run.objects.filter(forwarded_by=run).count() == started
    workers.start("worker")
    assert finished(run).status == finished(Run.objects.get(forwarded_by=run)).status == "completed"
    assert values() == [7]


def test_a_call_whose_answer_was_lost_is_repeated_under_the_same_key(workers, receiver):
    run = submit(define(node("call", "http", url=receiver.url, body=1), SAVE), 7)
    kill_a_worker_at(workers, "after_call")
    workers.start("worker")
    assert (finished(run).status, values()) == ("completed", [7])
    first, second = (each.headers["Idempotency-Key"] for each in receiver.requests)
    assert first == second is not None


def test_receivers_that_never_answer_hold_up_no_run(workers, receiver):
    receiver.replies = [receiver.hold]
    telling = define(node("tell", "callback", url=receiver.url), slug="telling")
    for _ in range(8):
        submit(telling, 0)
    workers.start("worker")
    eventually(lambda: len(receiver.requests) >= 4)
    assert finished(submit(define(SAVE), 7)).status == "completed"
    assert set(Delivery.objects.values_list("attempts", flat=True)) == {0}
