from datetime import datetime
from decimal import Decimal

import pytest

from loops.engine import clock, runner
from loops.models import Lease
from loops.runs.cancelling import cancel
from tests.support.pipelines import (
    define,
    failure,
    faults,
    node,
    reread,
    row,
    run,
    statuses,
    step,
    values,
    work_off,
    write,
)
from tests.support.processes import eventually

pytestmark = pytest.mark.usefixtures("database")

PAUSED = define(
    write(value=1, name="before", inside=None),
    node("pause", "delay", seconds="{{ upload.payload }}"),
    write(value=2, name="after", inside=None),
)


def test_the_run_waits_without_an_owner_and_then_goes_on():
    waiting = run(PAUSED, Decimal("0.3"))
    assert (waiting["status"], values(), Lease.objects.count()) == ("waiting", [1], 0)
    eventually(lambda: work_off() or reread(waiting)["status"] == "completed")
    assert values() == [1, 2]
    assert row(waiting).finished_at >= datetime.fromisoformat(step(waiting, "pause")["metadata"]["until"])


def test_waking_it_early_neither_ends_nor_lengthens_the_wait(monkeypatch):
    waiting = run(PAUSED, 90 * 86_400)
    until = step(waiting, "pause")["metadata"]["until"]
    runner.wake(waiting["id"])
    assert (reread(waiting)["status"], step(waiting, "pause")["metadata"]["until"]) == ("waiting", until)
    monkeypatch.setattr(clock, "now", lambda: datetime.fromisoformat(until))
    work_off(early=True)
    assert (reread(waiting)["status"], values()) == ("completed", [1, 2])


def test_a_cancelled_wait_never_goes_on():
    waiting = run(PAUSED, 60)
    cancel(row(waiting), None)
    work_off(early=True)
    assert (statuses(reread(waiting))["pause"], values()) == ("cancelled", [1])


def test_no_seconds_and_a_dry_run_do_not_wait():
    assert [write["value"] for write in run(PAUSED, 60, dry_run=True)["writes"]] == [1, 2]
    assert run(PAUSED, 0)["status"] == "completed"


@pytest.mark.parametrize("seconds", [-1, "5", None, True, 10**12])
def test_seconds_that_are_no_duration_are_refused(seconds):
    assert faults(define(node("pause", "delay", seconds=seconds))) == [("invalid_config", "pause")]
    assert failure(run(PAUSED, seconds)) == ("expression_error", "pause", None)
