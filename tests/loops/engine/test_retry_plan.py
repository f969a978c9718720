"""`plan_retry` is a pure function, so these tests have no database."""

import pytest

from common.exceptions import Conflict
from loops.contract.outcome import make_error
from loops.contract.report import Report
from loops.definitions.compiling import compile_definition
from loops.engine.policies import DryRun, PerRun, PerStep
from loops.engine.records.acts import Acts
from loops.engine.retry_plan import Approval, RunHistory, plan_retry
from loops.models import Pass, Step
from stores.models import Batch
from tests.support.pipelines import compute, define, link, loop, node, require, write

# The example in docs/architecture.md.
INVOICE = node("extract", "extract"), write("k", 1, "header", None), loop(name="lines"), write(value=1, inside="lines")
REVIEW = node("review", "review", value="{{ upload.payload }}", editable=False)
EACH = node("each", "repeat", times=3, onError="report")


def plan(*nodes, **options):
    report = Report()
    compiled = compile_definition(define(*nodes, **options), report)
    assert report.faults == []
    return compiled


def history(completed, failed, *more_steps, acted=(), policy=None, **more):
    """`acted` lists the node and path of each step that has written."""
    steps = [Step(node=name, status="completed") for name in completed.split()] + [Step(node=failed, status="failed")]
    acts = Acts()
    batches = [Batch(node=name, path=path, store_id=1, first_position=1, last_position=1) for name, path in acted]
    acts.add(batches, [Step(node=name, path=path, acted=True) for name, path in acted])
    return RunHistory(make_error("failed", "", failed), policy or PerStep(), acts, [*steps, *more_steps], **more)


def places(steps):
    return [f"{step.node} {step.path}".strip() for step in steps]


def failed_pass(index, name):
    return Pass(node="each", index=index, status="failed", summary={"error": {"node": name}})


def test_only_the_failed_step_runs_again():
    retry = plan_retry(plan(*INVOICE), history("upload extract header", "lines", acted=[("header", "")]))
    assert places(retry.rerun) == ["lines"]


def test_a_correction_is_refused_if_what_follows_it_has_written():
    with pytest.raises(Conflict, match="header would run again"):
        plan_retry(plan(*INVOICE), history("upload extract header", "lines", acted=[("header", "")]), ["extract"])


@pytest.mark.parametrize("policy", [PerRun(), DryRun(PerStep())])
def test_everything_runs_again_where_nothing_has_committed(policy):
    retry = plan_retry(plan(*INVOICE), history("upload extract header", "lines", policy=policy), ["extract"])
    assert places(retry.rerun) == ["upload", "extract", "header", "lines"]


def test_a_run_that_commits_as_a_whole_restarts_after_its_last_barrier():
    failed = history("upload review extract header", "lines", policy=PerRun())
    assert places(plan_retry(plan(REVIEW, *INVOICE), failed).rerun) == ["extract", "header", "lines"]


def test_an_output_that_was_sent_before_a_barrier_is_not_sent_again_once_the_barrier_is_bypassed():
    tell = node("tell", "callback", url="https://example.com/")
    failed = history("upload tell extract header", "lines", acted=[("tell", "")], policy=PerRun())
    assert places(plan_retry(plan(tell, *INVOICE), failed).rerun) == ["upload", "extract", "header", "lines"]


def test_a_write_on_a_failure_branch_is_replayed():
    edges = [link("upload", "hard"), link("hard", "log", when="always")]
    logged = Step(node="log", status="completed", after_failure=True, committed=1)
    retry = plan_retry(
        plan(compute("hard", 1), write("k", 1, "log", None), edges=edges), history("upload", "hard", logged)
    )
    assert (places(retry.rerun), places(retry.replay)) == (["hard"], ["log"])


def test_a_failure_branch_runs_again_and_a_recovered_failure_does_not():
    edges = [link("upload", "soft"), link("soft", "hard", when="failure", recover=True)]
    edges.append(link("hard", "tell", when="failure"))
    pipeline = plan(compute("soft", 1), compute("hard", 1), compute("tell", 1), edges=edges)
    others = Step(node="soft", status="failed"), Step(node="tell", status="completed", after_failure=True)
    assert places(plan_retry(pipeline, history("upload", "hard", *others)).rerun) == ["hard", "tell"]


@pytest.mark.parametrize(("approved_in", "is_refused"), [("review", False), (None, True)])
def test_a_correction_must_reach_the_reviewer_who_approved(approved_in, is_refused):
    failed = history("upload review extract", "header", approvals=[Approval("that review", approved_in)])
    if is_refused:
        with pytest.raises(Conflict, match="The approval in that review"):
            plan_retry(plan(REVIEW, *INVOICE), failed, ["upload"])
    else:
        assert "review" in places(plan_retry(plan(REVIEW, *INVOICE), failed, ["upload"]).rerun)


@pytest.mark.parametrize(
    ("acted", "rerun", "restart", "resume"),
    [([], ["each"], ["each"], []), ([("write", "0")], ["each", "require 1"], [], ["each"])],
)
def test_a_repeat_starts_over_unless_a_pass_has_acted(acted, rerun, restart, resume):
    pipeline = plan(EACH, require(True, inside="each"), write(value=1, inside="each"))
    inner = Step(node="require", path="1", status="failed")
    retry = plan_retry(pipeline, history("upload", "each", inner, acted=acted, passes=[failed_pass(1, "require")]))
    assert (places(retry.rerun), places(retry.restart), places(retry.resume)) == (rerun, restart, resume)


def test_a_repeat_is_refused_once_a_later_pass_has_used_its_running_total():
    add = node("add", "variable", inside="each", set={"total": "{{ vars.total + 1 }}"})
    body = require(True, inside="each"), add, write(value=1, inside="each")
    pipeline = plan(node("start", "variable", set={"total": 0}), EACH, *body)
    passes = [failed_pass(1, "require"), Pass(node="each", index=2, summary={"assigned": {"total": 2}})]
    with pytest.raises(Conflict, match=r"Pass 2 of each failed before it changed vars\.total, and pass 3 has since"):
        plan_retry(pipeline, history("upload start", "each", acted=[("write", "2")], passes=passes))
