from datetime import timedelta

from django.db.models import F
from prometheus_client.parser import text_string_to_metric_families

from loops.models import Run
from tests.lineloop.test_retention import STORING, expire_after
from tests.support.api import Api
from tests.support.pipelines import define, node, row, run, submit, work_off
from tests.support.processes import eventually
from tests.support.receivers import Reply


def scrape(api):
    """Return each figure, keyed by its name without the prefix and its labels other than the pipeline."""
    answer = api.request("GET", "/metrics")
    assert answer.status == 200
    samples = [each for family in text_string_to_metric_families(answer.content.decode()) for each in family.samples]
    assert all(each.name.startswith("lineloop_") for each in samples)
    return {short_name(each): each.value for each in samples}


def short_name(sample):
    labels = [value for name, value in sample.labels.items() if name != "pipeline"]
    return " ".join([sample.name.removeprefix("lineloop_"), *labels])


def counters(api):
    return {name: value for name, value in scrape(api).items() if "_total" in name or "duration" in name}


def test_it_needs_a_key_that_may_read_all_runs(database):
    keys = [Api("wrong"), Api.in_role("uploader"), Api.in_role("admin", pipelines=["test"]), Api.in_role("viewer")]
    assert [api.request("GET", "/metrics").status for api in keys] == [401, 403, 403, 200]


def test_a_new_pipeline_has_all_its_series_at_zero(api):
    api.publish(STORING)
    before = scrape(api)
    run(STORING, [1])
    assert set(before.values()) == {0} and before.keys() == scrape(api).keys()


def test_runs_are_counted_by_outcome_and_duration(api):
    for seconds in (0.2, 3):
        Run.objects.filter(pk=run(STORING, [1])["id"]).update(finished_at=F("started_at") + timedelta(seconds=seconds))
    run(STORING, [0])
    run(STORING, [1], dry_run=True)
    api.post(f"runs/{submit(STORING, [1]).id}/cancel")
    figures = scrape(api)
    assert [figures[f"runs_total {status}"] for status in ("completed", "failed", "cancelled")] == [2, 1, 1]
    bounds = ("0.1", "0.25", "2.5", "5.0", "+Inf")
    assert [figures[f"run_duration_seconds_bucket {bound}"] for bound in bounds] == [0, 1, 1, 2, 2]
    assert (figures["run_duration_seconds_sum"], figures["store_entries main"]) == (3.2, 2)


def test_the_queue_has_a_depth_and_an_age(api):
    submit(STORING, [1])
    Run.objects.update(created_at=F("created_at") - timedelta(hours=1))
    submit(STORING, [1])
    figures = scrape(api)
    assert figures["queue_depth"] == figures["runs_unfinished queued"] == 2
    assert 3600 <= figures["queue_age_seconds"] < 4000
    work_off()
    assert (scrape(api)["queue_depth"], scrape(api)["queue_age_seconds"]) == (0, 0)


def test_deliveries_are_counted_by_attempt_and_by_state(api, receiver):
    receiver.replies = [Reply(200), Reply(503)]
    for _ in range(2):
        run(define(node("notify", "callback", url=receiver.url)))
    work_off()
    figures = scrape(api)
    assert (figures["delivery_attempts_total delivered"], figures["deliveries pending"]) == (1, 1)
    assert figures["delivery_attempts_total failed"] == len(receiver.requests) - 1


def test_neither_a_retry_nor_retention_takes_a_count_back(api, receiver):
    definition = define(*STORING["nodes"][1:], node("notify", "callback", url=receiver.url))
    for _ in range(2):
        failed = run(definition, [0])
        api.post(f"runs/{failed['id']}/retry?wait=true", {"corrections": {"upload": [1]}})
        work_off()
        before = counters(api)
        assert row(failed).status == "completed"
        expire_after(2, test=1)
        assert not Run.objects.exists() and counters(api) == before
    assert (before["runs_total failed"], before["runs_total completed"]) == (2, 2)


def test_every_server_reports_the_work_of_all_processes(processes):
    (_, one), (_, another) = processes.serve(), processes.serve("--workers", 0)
    one.publish(STORING)
    for api in (one, another):
        api.upload([1])
        api.upload([2], "")
    eventually(lambda: not Run.objects.filter(finished_at=None).exists())
    assert scrape(one) == scrape(another) and scrape(one)["runs_total completed"] == 4
