"""Every page says the same about a run, and says what is so."""

import re

import pytest
from django.utils.html import strip_tags

from loops.runs.reverting import revert
from tests.support.admin import batched_pipeline, invoice, invoice_pipeline, run_url, staff, uploaded
from tests.support.pipelines import define, node, submit, work_off, write


@pytest.fixture
def admin(database):
    return staff("admin")


def text_of(answer):
    return re.sub(r"\s+", " ", strip_tags(answer.text))


def listed(admin, run):
    return text_of(admin.get("/admin/loops/run/", {"id": run.pk}))


def test_the_list_tells_reverted_dry_and_partly_stored_runs_from_completed_ones(admin):
    reverted = revert(uploaded(invoice_pipeline(), invoice()), None, "")
    assert "reverted Its 4 entries no longer count." in listed(admin, reverted)
    dry = uploaded(invoice_pipeline(), invoice(), dry_run=True)
    assert "dry run completed A dry run stores nothing." in listed(admin, dry)
    partly = uploaded(batched_pipeline(2), invoice(bad=(3,)))
    assert "failed 2 entries were stored. Line 1 in pass 2 failed: Expected" in listed(admin, partly)


def test_a_run_counts_what_its_child_runs_stored(admin):
    uploaded(define(write(value=1, inside=None), slug="part"), {})
    run = submit(define(node("parts", "split", source="{{ upload.payload }}", size=1, pipeline="part")), [1, 2, 3])
    work_off()
    revert(run.children.first(), None, "")
    page = text_of(admin.get(run_url(run)))
    assert "Completed. 2 entries were stored by child runs." in page
    assert page.count("reverted Its 1 entry no longer counts.") == 1
    revert(run, None, "")
    assert "Reverted. Its 2 entries no longer count." in text_of(admin.get(run_url(run)))
