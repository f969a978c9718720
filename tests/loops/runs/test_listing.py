import pytest
from django.utils import timezone

from common.api import base
from loops.models import Run
from tests.support.pipelines import define, loop, require


@pytest.mark.parametrize("at_once", [False, True])
def test_a_page_of_large_runs_ends_early_and_the_next_goes_on(api, monkeypatch, at_once):
    api.publish(define(loop(), require("{{ false }}", severity="warning")))
    uploaded = [api.upload([1] * 20) for _ in range(5)]
    if at_once:
        Run.objects.update(created_at=timezone.now())
    monkeypatch.setattr(base, "MAX_PAGE_BYTES", len(uploaded[0].content) * 2.5)
    pages, path = [], "runs"
    while path:
        page = api.get(path)
        pages.append([run["id"] for run in page["results"]])
        path = page["next"]
    assert list(map(len, pages)) == [2, 2, 1]
    assert {id for page in pages for id in page} == {each.json["id"] for each in uploaded}

    monkeypatch.setattr(base, "MAX_PAGE_BYTES", 1)
    assert len(api.get("runs")["results"]) == 1
