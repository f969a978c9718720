from datetime import datetime, time, timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from loops.models import Run
from loops.runs.reverting import revert
from tests.support.admin import invoice, invoice_pipeline, run_url, staff, uploaded
from tests.support.pipelines import submit


def listed(client, url):
    return client.get(url).context["cl"].result_count


def test_each_figure_leads_to_the_runs_that_it_counts(database):
    for document in (invoice(), invoice(bad=(1,)), invoice(bad=(2,)), {"no": "lines"}):
        uploaded(invoice_pipeline(), document)
    uploaded(invoice_pipeline(), invoice(bad=(1,)), dry_run=True)
    submit(invoice_pipeline(), invoice())
    for document in (invoice(), invoice(bad=(1,))):
        revert(uploaded(invoice_pipeline(), document), None, "")
    submit(invoice_pipeline(), invoice(), dry_run=True)
    viewer = staff("viewer")
    home = viewer.get("/admin/").context
    totals = {"completed": 1, "failed": 3, "cancelled": 0, "reverted": 2, "unfinished": 1}
    assert {each.label: each.number for each in home["totals"]} == totals
    assert {each.label: listed(viewer, each.url) for each in home["totals"]} == totals
    assert sum(listed(viewer, day.url) for day in home["days"][-2:]) == 7
    failures = [(each["code"], each["node"], each["count"], listed(viewer, each["url"])) for each in home["failures"]]
    assert failures == [("validation_failed", "check", 2, 2), ("expression_error", "loop", 1, 1)]
    tiles = [(each.label, each.number, listed(viewer, each.url)) for each in home["waiting"] if each.number]
    assert tiles == [("Runs queued", 1, 1)]


def test_a_day_ends_at_the_local_midnight(database, settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    midnight = timezone.make_aware(datetime.combine(timezone.localdate() - timedelta(3), time()))
    for moment in (midnight - timedelta(seconds=1), midnight, midnight, midnight - timedelta(30)):
        Run.objects.filter(pk=uploaded(invoice_pipeline(), invoice()).pk).update(created_at=moment)
    days = staff("viewer").get("/admin/").context["days"]
    assert {day.day: day.total for day in days if day.total} == {midnight.date() - timedelta(1): 1, midnight.date(): 2}


def test_times_name_their_zone(database, settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    run, viewer = uploaded(invoice_pipeline(), invoice()), staff("viewer")
    Run.objects.update(created_at="2026-03-02T00:30Z")
    assert "2026-03-02 09:30 JST" in viewer.get("/admin/loops/run/").text
    assert "2026-03-02 09:30:00 JST" in viewer.get(run_url(run)).text
    assert "Times are in Asia/Tokyo." in viewer.get("/admin/").text


def test_the_job_queue_has_no_pages_of_its_own(database, client):
    client.force_login(User.objects.create_superuser("root"))
    assert "rocrastinate" not in client.get("/admin/").text
    assert client.get("/admin/procrastinate/procrastinatejob/").status_code == 404
