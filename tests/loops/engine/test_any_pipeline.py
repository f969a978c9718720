"""Seeded random pipelines end alike, whether they are tried, run, interrupted, overtaken or retried."""

import itertools
import random

import pytest
from django.db import OperationalError

from loops.engine import committer, fairness, recovery, runner
from loops.engine.records import rows as pass_rows
from loops.models import Lease
from loops.runs.reading import describe_run
from stores.view import StoreView
from tests.loops.engine.oracle import Oracle
from tests.loops.engine.random_pipelines import RandomPipeline
from tests.support.pipelines import fill, run, stored, submit, work_off

pytestmark = pytest.mark.usefixtures("database")
seeded = pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 12, 54])


def ending(done, name):
    return [done[key] for key in ("status", "error", "findings", "committed")], stored(name), stored(f"{name}-log")


def items(seed):
    return random.Random(seed).choice([[1, -2, 3], [-1, 2, 2], [1, 2, -3], [-1, -1], [1, 2]])


@pytest.fixture(autouse=True)
def few_passes_are_kept(monkeypatch):
    monkeypatch.setattr(pass_rows, "KEPT_PASSES", 1)


@seeded
def test_a_dry_run_foretells_the_real_one(seed):
    definition = RandomPipeline(seed).definition("a")
    dry, real = run(definition, items(seed), dry_run=True), run(definition, items(seed))
    assert [dry[key] for key in ("status", "error", "findings")] == ending(real, "a")[0][:3]
    for store in ("a", "a-log"):
        assert [(each["key"], each["value"]) for each in dry["writes"] if each["store"] == store] == stored(store)


@seeded
def test_a_run_that_is_lost_at_its_commits_and_loses_its_races_ends_as_one_that_is_left_alone(seed, monkeypatch):
    alone, chance = run(RandomPipeline(seed).definition("a"), items(seed)), random.Random(seed)

    def strike(point):
        if point in ("before_commit", "after_commit") and chance.random() < 0.3:
            raise OperationalError

    monkeypatch.setattr(committer, "fault_point", strike)
    monkeypatch.setattr(StoreView, "is_current", lambda view, revisions: chance.random() < 0.5)
    lost = submit(RandomPipeline(seed).definition("b"), items(seed))
    while not lost.is_finished:
        runner.advance(str(lost.id))
        Lease.objects.update(expires_at=lost.created_at)
        recovery.sweep()
        lost.refresh_from_db()
    assert ending(describe_run(lost), "b") == ending(alone, "a")


@seeded
def test_a_run_that_gives_way_after_every_pass_ends_as_one_that_is_left_alone(seed, monkeypatch):
    alone = run(RandomPipeline(seed).definition("a"), items(seed))
    monkeypatch.setattr(fairness.TimeSlice, "should_give_way", lambda time_slice: True)
    interrupted = submit(RandomPipeline(seed).definition("b"), items(seed))
    work_off()
    interrupted.refresh_from_db()
    assert ending(describe_run(interrupted), "b") == ending(alone, "a")


DOCUMENTS = [[-1, 2], [1, -2, 3], [-1, 2, -3], [1, -2, -3]]


def failed_run(seed):
    """Return a pipeline, a document that it fails on, and the oracle after that run."""
    pipeline, document = RandomPipeline(seed, recovers=False), DOCUMENTS[seed % 4]
    oracle = Oracle(pipeline)
    assert oracle.run(document) == "failed"
    return pipeline, document, oracle


def fails_in_a_repeat(oracle):
    return oracle.failed_block.kind == "repeat"


def has_passes_after_a_failed_one(oracle):
    return any(any(failures[:-1]) for failures in oracle.passes.values())


def has_an_unused_gap_in_its_total(oracle):
    """A pass has failed before it added to the total, and the passes after it have failed before they used it."""
    repeat = oracle.failed_block
    failures = filter(None, oracle.passes.get((repeat.name, ()), [])[:-1])
    has_gap = any(block.kind == "add" for failed in failures for block in repeat.body[repeat.body.index(failed) :])
    has_written = any(block in repeat.body for block, _ in oracle.acted)
    return has_gap and has_written and not oracle.refuses_retry()


# For each kind of case: how many seeds to take, whether the retry brings a correction, and which failed runs qualify.
RETRIES = {
    "any": (10, False, lambda oracle: True),
    "refused": (12, False, Oracle.refuses_retry),
    "resumed": (10, False, lambda oracle: fails_in_a_repeat(oracle) and oracle.acted and not oracle.refuses_retry()),
    "resumed among ended passes": (
        14,
        False,
        lambda oracle: has_passes_after_a_failed_one(oracle) and oracle.acted and not oracle.refuses_retry(),
    ),
    "afresh": (10, False, lambda oracle: fails_in_a_repeat(oracle) and not oracle.acted),
    "corrected": (10, True, lambda oracle: fails_in_a_repeat(oracle) and not oracle.refuses_correction()),
    "corrected before a write": (
        6,
        True,
        lambda oracle: oracle.pipeline.commit == "step" and not oracle.refuses_correction(),
    ),
    "correction refused": (8, True, Oracle.refuses_correction),
}


def is_quick(seed):
    _, document, oracle = failed_run(seed)
    oracle.run(document, gate_is_open=True)
    return oracle.blocks_run <= 30


def retry_cases():
    """Let the oracle pick the seeds, so that rare kinds of case occur as often as common ones."""
    seeds = filter(is_quick, range(20_000))
    for kind, (count, corrects, qualifies) in RETRIES.items():
        found = list(itertools.islice((seed for seed in seeds if qualifies(failed_run(seed)[2])), count))
        assert len(found) == count, f"too few pipelines are of the kind {kind!r}"
        yield from (pytest.param(seed, corrects, id=f"{kind}-{seed}") for seed in found)
    # These are too rare to search for on every run.
    for seed in (10672, 14055, 14099):
        assert has_an_unused_gap_in_its_total(failed_run(seed)[2])
        yield pytest.param(seed, False, id=f"resumed with a gap-{seed}")


@pytest.mark.parametrize(("seed", "corrects"), list(retry_cases()))
def test_a_retry_is_refused_or_stores_exactly_as_the_oracle_says(api, seed, corrects):
    pipeline, document, oracle = failed_run(seed)
    failed = run(pipeline.definition("a"), document)
    assert (failed["status"], [stored("a"), stored("a-log")]) == ("failed", oracle.stored())

    corrections = {"data": [4, 5]} if corrects else {}
    if not corrects:
        fill(("open", True), store="a-gate")
    answer = api.post(f"runs/{failed['id']}/retry?wait=true", {"corrections": corrections})
    if oracle.refuses_correction() if corrects else oracle.refuses_retry():
        assert answer.status == 409, answer
        assert (answer.refusal[1], api.get(f"runs/{failed['id']}")) == ("already_acted", failed)
    else:
        assert answer.status == 200, answer
        assert answer.json["status"] == oracle.run(corrections.get("data", document), not corrects) == "completed"
    assert [stored("a"), stored("a-log")] == oracle.stored()
