"""A reviewer's edit is never dropped."""

import re
from decimal import Decimal

import pytest

from tests.promises.building import check, pipeline, review, save
from tests.support.admin import send_sheet, staff
from tests.support.pipelines import compute, link, node

INVOICE = {"number": "1", "seller": {"name": "A", "city": None}, "lines": [{"amount": Decimal("9000.00")}]}
NUMBER = save("{{ review.payload.number }}")


def edited(**changes):
    return {"value": INVOICE | changes}


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"lines": [{"amount": 90}]}, "lines[0].amount"),
        ({"lines": []}, "lines"),
        ({"seller": {"name": "A", "city": "B"}}, "seller.city"),
        ({"seller": None}, "seller.name"),
        ({"new": 1}, "new"),
    ],
)
def test_an_edit_that_only_a_validation_would_see_is_refused(desk, changes, field):
    run = desk.run(pipeline(review(), check("review.payload.lines is defined"), NUMBER), INVOICE)
    answer = desk.decide(run, **edited(number="2", **changes))
    assert (answer.refusal, answer.json["errors"][0]["field"]) == ((400, "edit_ignored"), field)
    assert [(each["status"], each["editableFields"]) for each in desk.reviews(run)] == [("pending", ["number"])]


def test_another_spelling_of_the_same_value_is_no_edit(desk):
    run = desk.run(pipeline(review(), NUMBER), INVOICE)
    desk.approve(run, **edited(number="2", lines=[{"amount": 9000}], seller={"name": "A"}))
    assert desk.values() == ["2"]


@pytest.mark.parametrize(
    ("nodes", "options", "fields"),
    [
        ([], {"result": "review"}, None),
        ([node("all", "merge")], {}, None),
        ([compute("all", "{{ review.payload }}"), NUMBER], {}, None),
        ([compute("one", "{{ review.payload[upload.payload.number] | default(0) }}")], {}, None),
        ([compute("last", "{{ review.payload.lines[-1].amount }}")], {}, ["lines"]),
        ([compute("both", ["{{ review.payload.seller }}", "{{ review.payload.seller.name }}"])], {}, ["seller"]),
        ([compute("who", "{{ review.metadata.decidedBy }}")], {}, []),
        (
            [save()],
            {
                "edges": [
                    link("upload", "review"),
                    link("review", "save", {"if": "{{ review.payload.seller.name > '' }}"}),
                ]
            },
            ["seller.name"],
        ),
    ],
)
def test_what_the_result_an_edge_or_a_node_takes_is_editable(desk, nodes, options, fields):
    assert desk.reviews(desk.run(pipeline(review(), *nodes, **options), INVOICE))[0]["editableFields"] == fields


def test_a_correction_of_a_review_obeys_the_same_rule(desk):
    run = desk.reject(desk.run(pipeline(review(), NUMBER), INVOICE))
    assert desk.try_retry(run, review=INVOICE | {"lines": []}).refusal == (400, "edit_ignored")
    assert desk.retry(run, review=INVOICE | {"number": "2"})["status"] == "waiting"


def test_the_page_shows_the_rest_read_only(desk):
    run = desk.run(pipeline(review(), NUMBER), INVOICE)
    reviewer, url = staff("reviewer"), f"/admin/loops/review/{desk.reviews(run)[0]['id']}/change/"
    page = reviewer.get(url).text
    assert re.findall(r'data-cell="([^"]+)"', page) == ["0"]
    assert "9000.00" in page and "Add a line" not in page and "data-row" not in page
    assert "would ignore a change to lines" in send_sheet(reviewer, url, removed=["0-0"], decision="approve").text
    send_sheet(reviewer, url, {"0": "2"}, decision="approve")
    assert (desk.settled(run)["status"], desk.values()) == ("completed", ["2"])


@pytest.mark.parametrize(
    ("to_review", "to_pause", "warns"),
    [
        ({}, {}, True),
        ({"if": "{{ upload.payload }}"}, {}, True),
        ({"if": "{{ upload.payload }}"}, {"when": "otherwise"}, False),
        ({}, {"when": "failure", "recover": True}, False),
    ],
)
def test_publishing_warns_of_a_delay_beside_a_review(desk, to_review, to_pause, warns):
    nodes = review(editable=False), node("pause", "delay", seconds=60)
    edges = [link("upload", "review", to_review), link("upload", "pause", to_pause)]
    assert desk.warnings(pipeline(*nodes, edges=edges)) == [("delay_beside_review", "pause")] * warns
    assert desk.warnings(pipeline(*nodes)) == []


def test_what_only_a_failure_branch_reads_is_not_editable(desk):
    edges = [link("upload", "review"), link("review", "save"), link("review", "note", when="failure")]
    run = desk.run(pipeline(review(), save(), compute("note", "{{ review.payload }}"), edges=edges), 9000)
    assert desk.decide(run, value=90).refusal == (400, "edit_ignored")
