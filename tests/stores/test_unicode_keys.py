"""A key is the same however its accents are encoded."""

from urllib.parse import quote

import pytest

from stores import retention
from stores.models import Entry, Store
from tests.support.admin import staff
from tests.support.migrations import migrate_data
from tests.support.pipelines import ITEM, define, failure, fill, loop, node, read, run, stored, write

COMPOSED, DECOMPOSED = "Caf\u00e9", "Cafe\u0301"
# Each of these Devanagari letters is two characters in NFC.
EXPANDING = "\u0958" * 300

pytestmark = pytest.mark.usefixtures("database")


def found(api, key):
    return [entry["value"] for entry in api.get(f"stores/main/entries?key={quote(key)}")["results"]]


@pytest.mark.parametrize(("first", "second"), [(COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED)])
def test_if_exists_sees_the_other_form_held_or_committed(first, second):
    once = define(loop(), write(ITEM, 1, ifExists="fail"))
    assert failure(run(once, [first, second])) == ("key_exists", "write", 1)
    assert run(once, [first])["committed"] == 1
    assert failure(run(once, [second])) == ("key_exists", "write", 0)


@pytest.mark.parametrize("key", [COMPOSED, DECOMPOSED])
def test_reads_filters_and_searches_find_imports_of_both_forms(api, key):
    fill((COMPOSED, 60), (DECOMPOSED, 50))
    assert run(define(read(key, inside=None, operation="sum"), result="read"))["result"]["value"] == 110
    assert found(api, key) == [60, 50]
    viewer, page = staff("viewer"), "/admin/stores/store/main/entries/"
    assert [len(viewer.get(page, {field: key}).context["rows"]) for field in ("key", "q")] == [2, 1]


def test_the_limit_applies_to_the_normal_form():
    writing = define(loop(), write(ITEM, 1))
    assert run(writing, ["e\u0301" * 500])["committed"] == 1
    assert failure(run(writing, [EXPANDING])) == ("invalid_key", "write", 0)


def test_reconcile_pairs_both_forms():
    matching = node("match", "reconcile", left=[COMPOSED], right=[DECOMPOSED], key="{{ item }}")
    assert run(define(matching, result="match"))["result"]["matched"]


def test_the_upgrade_joins_the_spellings_of_a_key_and_loses_no_entry(api):
    old_keys = [DECOMPOSED, COMPOSED, DECOMPOSED, "plain", EXPANDING]
    fill(*(("k", position) for position in range(1, 6)))
    for position, key in enumerate(old_keys, 1):
        Entry.objects.filter(position=position).update(key=key)
    migrate_data("stores", "0002_keys_in_nfc")
    assert stored() == [(COMPOSED, 1), (COMPOSED, 2), (COMPOSED, 3), ("plain", 4), (EXPANDING, 5)]
    assert (found(api, DECOMPOSED), found(api, EXPANDING)) == ([1, 2, 3], [5])

    Store.objects.update(max_entries_per_key=1)
    retention.prune_all()
    assert found(api, COMPOSED) == [3]
