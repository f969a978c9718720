"""A correction gets round nobody."""

import pytest

from tests.promises.building import ASK, VENDOR, check, pipeline, review, save
from tests.support.pipelines import compute, failure, link, node

EXTRACT, LIMIT = node("extract", "extract"), compute("limit", 1000)
LARGE = review("{{ extract.payload }}", if_="{{ extract.payload > limit.payload }}")
SMALL_ENOUGH, BOOK = check("review.payload < 5000"), save("{{ review.payload }}")


def limited(**options):
    return pipeline(EXTRACT, LIMIT, VENDOR, LARGE, SMALL_ENOUGH, BOOK, **options)


@pytest.mark.parametrize("name", ["limit", "vendor"])
def test_other_nodes_can_be_corrected_only_if_they_are_listed(desk, name):
    rejected = desk.reject(desk.run(limited(), 1190))
    assert desk.try_retry(rejected, **{name: 9999}).refusal == (409, "not_correctable")
    assert desk.settled(rejected) == rejected


@pytest.mark.parametrize("verdict", ["approve", "reject"])
@pytest.mark.parametrize("corrections", [{"upload": 5}, {"extract": 5}, {"review": 5}, {"limit": 9999, "extract": 5}])
def test_a_review_that_was_asked_is_asked_again_whatever_its_if_says(desk, commit, verdict, corrections):
    run = desk.run(limited(commit=commit, correctable=["limit"]), 6000)
    assert getattr(desk, verdict)(run)["status"] == "failed"
    assert (desk.retry(run, **corrections)["status"], desk.reviews(run)[-1]["value"], desk.values()) == (
        "waiting",
        5,
        [],
    )
    done = desk.approve(run)
    assert (desk.values(), desk.step(done, "review")["metadata"]["reviewId"]) == ([5], desk.reviews(run)[-1]["id"])


def test_a_review_that_asked_nobody_is_asked_about_its_correction(desk):
    nodes = EXTRACT, LIMIT, LARGE, check("review.payload > 0"), BOOK
    run = desk.run(pipeline(*nodes), -1)
    assert (desk.retry(run, review=9000)["status"], desk.values()) == ("waiting", [])
    assert desk.retry(desk.run(pipeline(*nodes), -1), extract=1)["status"] == "completed"


def test_new_master_data_does_not_get_round_a_rejection(desk):
    run = desk.reject(desk.run(pipeline(VENDOR, review(if_="{{ not vendor.payload.found }}"), BOOK), 1))
    desk.add("vendors", "k", "active")
    assert (desk.retry(run)["status"], desk.values()) == ("waiting", [])


@pytest.mark.parametrize("saves_first", [False, True])
def test_a_run_that_no_longer_reaches_its_rejection_fails(desk, saves_first):
    direct = save("{{ extract.payload }}", "direct")
    edges = [
        link("extract", "review", {"if": "{{ extract.payload > 1000 }}"}),
        link("extract", "direct", when="otherwise"),
    ]
    nodes = [direct, ASK] if saves_first else [ASK, direct]
    edges = [link("upload", "extract"), *(edges[::-1] if saves_first else edges)]
    run = desk.reject(desk.run(pipeline(EXTRACT, *nodes, edges=edges), 1190))
    for corrections in ({"extract": 999}, {}):
        assert (failure(desk.retry(run, **corrections))[:2], desk.values()) == (("review_rejected", "review"), [])
    assert desk.retry(run, extract=1100)["status"] == "waiting"


def test_a_rejection_that_an_edge_recovered_from_cannot_be_corrected_away(desk):
    edges = [link("upload", "extract"), link("extract", "review", {"if": "{{ extract.payload > 1000 }}"})]
    edges += [link("extract", "save", when="otherwise"), link("review", "check", when="failure", recover=True)]
    run = desk.reject(desk.run(pipeline(EXTRACT, ASK, check("false"), save(), edges=edges), 1190))
    assert (failure(desk.retry(run, extract=999))[0], desk.values()) == ("review_rejected", [])


def test_what_comes_after_an_approval_cannot_be_corrected(desk):
    run = desk.approve(desk.run(pipeline(ASK, EXTRACT, check("extract.payload > 0"), save()), -1))
    assert desk.try_retry(run, extract=9000).refusal == (409, "not_correctable")


@pytest.mark.parametrize("handing_on", [{"type": "forward"}, {"type": "split", "source": [1], "size": 1}])
def test_nor_can_a_document_that_was_handed_on_after_an_approval(api, desk, handing_on):
    api.publish(pipeline(check("upload.payload == 9000"), save(), slug="child"))
    config = {key: value for key, value in handing_on.items() if key != "type"}
    desk.approve(desk.run(pipeline(ASK, node("on", handing_on["type"], config, pipeline="child")), 1))
    [child] = api.get("runs?pipeline=child")["results"]
    assert desk.try_retry(child, upload=9000).refusal == (409, "not_correctable")


def test_nor_can_what_stands_beside_an_approval(desk):
    edges = [link("upload", "extract"), link("upload", "review"), link("extract", "check"), link("review", "check")]
    run = desk.approve(desk.run(pipeline(EXTRACT, ASK, check("extract.payload > 0"), edges=edges), -1))
    assert desk.try_retry(run, extract=9000).refusal == (409, "not_correctable")
    assert desk.retry(run, upload=9000)["status"] == "waiting"


def test_a_second_review_that_may_not_edit_cannot_be_corrected_past_the_first(desk):
    run = desk.run(pipeline(review(name="first", editable=False), ASK, BOOK), 90)
    desk.approve(run)
    assert desk.try_retry(desk.reject(run), review=9000).refusal == (409, "not_correctable")


def test_a_rejection_on_a_failure_branch_cannot_be_corrected_away(desk):
    edges = [link("upload", "check"), link("check", "save"), link("check", "review", when="failure")]
    run = desk.reject(desk.run(pipeline(check("upload.payload < 100"), save(), ASK, edges=edges), 900))
    assert (failure(desk.retry(run, upload=90))[0], desk.values()) == ("review_rejected", [])
