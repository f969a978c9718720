import pytest
from django.db import transaction

from common.sql import query
from loops.engine import queue
from loops.models import Run
from loops.runs.retrying import retry
from loops.runs.reverting import revert
from stores import retention
from stores.models import Batch, Entry, Store
from tests.support.pipelines import define, fill, loop, node, require, row, run, values, work_off, write

pytestmark = pytest.mark.usefixtures("database")


def test_pruning_reads_each_entry_of_a_key_only_a_few_times(monkeypatch):
    def entries_read():
        statement = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'stores_entry'"
        return query(statement)[0][0]

    monkeypatch.setattr(retention, "_CHUNK", 50)
    fill(*[("k", n) for n in range(3_000)])
    Store.objects.update(max_entries_per_key=1_000)
    with transaction.atomic():
        # The table is so small that the planner might do without its indexes.
        query("SET LOCAL enable_seqscan = off; ANALYZE stores_entry")
        before = entries_read()
        assert retention.prune_all() == 2_000
        assert entries_read() - before < 12_000
    assert values() == list(range(2_000, 3_000))


def test_a_revert_during_pruning_saves_the_entries_that_are_now_the_newest(monkeypatch):
    fill(("k", 1), ("k", 2))
    newer, lock = [row(run(define(loop(), write()), [3]))], retention.lock_stores
    Store.objects.update(max_entries_per_key=1)
    monkeypatch.setattr(retention, "lock_stores", lambda ids: (newer and revert(newer.pop(), None, ""), lock(ids)))
    retention.prune_all()
    retention.prune_all()
    assert values() == [2]


@pytest.mark.parametrize("limit", [{"max_entries_per_key": 1}, {"max_age_days": 1}])
def test_a_batch_goes_with_its_last_entry_unless_its_run_can_go_on(limit):
    def store(*more, items=(1,)):
        return run(define(loop(), write(), *more), list(items))

    def prune():
        queue.JOBS["prune_stores"].work()
        return {str(id) for id in Batch.objects.values_list("run", flat=True)}

    store()
    row(store()).delete()
    waiting, failed = store(node("ask", "review", value=1, editable=False)), store(require("{{ false }}", inside=None))
    partly = store(items=(1, 2))
    Entry.objects.filter(position__lt=Store.objects.get().last_position).update(created_at="2020-01-01T00:00Z")
    Store.objects.update(**limit)
    assert prune() == {waiting["id"], failed["id"], partly["id"]}

    retry(row(failed), None)
    work_off()
    assert (row(failed).status, values()) == (Run.Status.FAILED, [2])
    revert(row(failed), None, "")
    assert prune() == {waiting["id"], partly["id"]}
