from tests.support.pipelines import ITEM, define, fill, loop, read, run, stored, submit, values, work_off, write

TWO_STORES = define(loop(), write(ITEM, ifExists="fail"), write(name="copy", store="copy"), stores=["main", "copy"])


def test_a_cancelled_run_is_not_run_by_the_job_that_was_queued_for_it(api):
    queued = submit(TWO_STORES, [1])
    assert api.post(f"runs/{queued.id}/cancel").json["status"] == "cancelled"
    work_off()
    assert (values(), api.post(f"runs/{queued.id}/cancel").refusal) == ([], (409, "wrong_state"))


def test_a_revert_withdraws_only_that_runs_entries_and_records_who_did_it(api):
    _, wrong, _ = (run(TWO_STORES, items) for items in ([1], [2, 3], [4]))
    assert api.post(f"runs/{wrong['id']}/revert", {"note": "wrong file"}).json["revertedAt"]
    assert values() == values("copy") == [1, 4]
    assert [entry["value"] for entry in api.get("stores/main/entries?reverted=true")["results"]] == [2, 3]
    [event] = api.get(f"runs/{wrong['id']}/history")["results"]
    assert (event["kind"], event["note"], event["user"][:6]) == ("reverted", "wrong file", "admin-")


def test_reverted_entries_count_for_no_read(api):
    fill(("k", 1), store="copy")
    api.post(f"runs/{run(TWO_STORES, [5])['id']}/revert")
    for operation in ("latest", "sum"):
        asking = define(read(inside=None, store="copy", operation=operation), result="read", slug="ask")
        assert run(asking)["result"]["value"] == 1
    assert (run(TWO_STORES, [5])["status"], stored()) == ("completed", [("5", 5)])


def test_an_unfinished_or_reverted_run_cannot_be_reverted(api):
    path = f"runs/{submit(TWO_STORES, [1]).id}/revert"
    assert api.post(path).refusal == (409, "wrong_state")
    work_off()
    assert [api.post(path).status for _ in range(2)] == [200, 409]
