import pytest

from loops.engine import watchdog
from loops.expressions.filters.registry import FILTERS
from loops.models import Run
from loops.runs.cancelling import cancel
from loops.runs.starting import run_inline
from tests.support.pipelines import compute, define, failure, loop, node, read, run, submit, values, write

pytestmark = pytest.mark.usefixtures("database")

LIST, SLOW_ITEM, SLOW_LINE = "{{ upload.payload }}", "{{ item | slow }}", "{{ loop.payload.item | slow }}"
each_node_that_goes_through_a_list = pytest.mark.parametrize(
    "nodes",
    [
        (loop(), write(value=SLOW_LINE)),
        (loop(), compute("key", SLOW_LINE, "loop"), read("{{ key.payload }}", includePending=False), write()),
        (node("loop", "filter", source=LIST, **{"if": "{{ item | slow > 0 }}"}),),
        (node("loop", "reconcile", left=LIST, right=LIST, key=SLOW_ITEM),),
        (node("loop", "split", source=LIST, groupBy=SLOW_ITEM, pipeline="test"),),
    ],
)


@pytest.fixture
def on_each_item(monkeypatch):
    """Adds the filter `slow`, which calls the given function, and has the watchdog check after every item."""
    monkeypatch.setattr(watchdog, "_CHECK_SECONDS", 0)
    return lambda work: monkeypatch.setitem(FILTERS, "slow", lambda number: work(number) or number)


@each_node_that_goes_through_a_list
def test_a_cancel_stops_it_at_the_next_item(on_each_item, nodes):
    seen = []

    def cancel_at_the_second(number):
        seen.append(number)
        if number == 2:
            cancel(Run.objects.get(), None)

    on_each_item(cancel_at_the_second)
    ended = run_inline(submit(define(*nodes), [1, 2, 3, 4], inline=True))
    assert (ended.status, seen, values()) == ("cancelled", [1, 2], [])


@each_node_that_goes_through_a_list
def test_it_fails_when_its_time_is_up_and_stores_nothing(on_each_item, monkeypatch, nodes):
    on_each_item(lambda number: number == 2 and monkeypatch.setattr(watchdog, "MAX_SECONDS", 0))
    assert (failure(run(define(*nodes), [1, 2, 3])), values()) == (("timeout", "loop", None), [])
