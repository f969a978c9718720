from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loops.contract.fields import Compilation
from loops.nodes.reconcile.comparison import Comparison
from tests.support.pipelines import define, failure, faults, node, read, run, step, warnings

pytestmark = pytest.mark.usefixtures("database")


def matching(**config):
    usual = {"left": "{{ upload.payload[0] }}", "right": "{{ upload.payload[1] }}", "key": "{{ item.k }}"}
    return define(node("match", "reconcile", usual | {"compare": [{"field": "n"}]} | config))


def match(left, right, **config):
    done = run(matching(**config), [left, right])
    return done, step(done, "match")["payload"]


def rows(*pairs):
    return [{"k": key, "n": number} for key, number in pairs]


@pytest.mark.parametrize(
    ("rule", "left", "right", "agrees"),
    [
        ({}, Decimal("1.50"), Decimal("1.5"), True),
        ({}, "10", 10, False),
        ({}, True, 1, False),
        ({}, None, None, True),
        ({"tolerance": Decimal("0.01")}, Decimal("0.99"), 1, True),
        ({"tolerance": Decimal("0.01")}, Decimal("1.011"), 1, False),
        ({"tolerance": "2%"}, 102, 100, True),
        ({"tolerance": "2%"}, 100, 98, False),
        ({"tolerance": "2%"}, -102, -100, True),
        ({"tolerance": 5}, None, 1, False),
        ({"tolerance": 5}, 1, None, False),
        ({"atMost": True}, 1, 100, True),
        ({"atMost": True}, 101, 100, False),
        ({"atMost": True, "tolerance": "1%"}, 101, 100, True),
    ],
)
def test_a_pair_agrees_within_its_rule(rule, left, right, agrees):
    done, payload = match(rows(("a", left)), rows(("a", right)), compare=[{"field": "n", **rule}])
    assert (payload["matched"], done["status"]) == (agrees, "completed" if agrees else "failed")


def test_equal_keys_pair_in_order_and_a_line_billed_twice_is_left_over():
    done, payload = match(rows(("a", 1), ("a", 2), ("a", 2)), rows(("a", 1), ("b", 1), ("a", 3)))
    assert payload == {
        "matched": False,
        "mismatches": [{"key": "a", "field": "n", "left": 2, "right": 3}],
        "onlyLeft": rows(("a", 2)),
        "onlyRight": rows(("b", 1)),
    }
    assert failure(done) == ("reconcile_failed", "match", None)
    assert [finding["field"] for finding in done["findings"]] == ["n", None]


def test_items_that_are_only_on_the_right_are_no_fault():
    done, payload = match([], rows(("a", 1)))
    assert (done["status"], payload["matched"], done["findings"]) == ("completed", True, [])


def test_sum_adds_up_both_sides_exactly():
    left, right = (
        rows(("a", Decimal("0.1")), ("a", Decimal("0.2"))),
        rows(("a", Decimal("0.15")), ("a", Decimal("0.15"))),
    )
    assert match(left, right, sum=["n"])[1]["matched"]
    assert match(left, right[:1], sum=["n"])[1]["mismatches"][0]["left"] == Decimal("0.3")


def test_a_second_line_of_a_sum_cannot_hide_its_price():
    left, right = [{"k": "a", "n": 1, "price": 5}, {"k": "a", "n": 1, "price": 9}], [{"k": "a", "n": 2, "price": 5}]
    _, payload = match(left, right, sum=["n"], compare=[{"field": "n"}, {"field": "price"}])
    assert payload["mismatches"] == [{"key": "a", "field": "price", "left": 9, "right": 5}]


@pytest.mark.parametrize(
    ("price", "billed", "excess"),
    [
        ({}, [(9, 1), (1, 9)], []),
        ({}, [(4, 1), (1, 9), (5, 1)], []),
        ({}, [(1, 9), (9, 9)], [(10, 1)]),
        ({"atMost": True}, [(10, 1)], []),
        ({"atMost": True}, [(10, 5)], [(10, 1)]),
        ({"tolerance": 8}, [(10, 9)], []),
        ({"tolerance": 1}, [(8, 2), (2, 8)], [(2, 1)]),
    ],
)
def test_a_sum_over_several_prices_bills_no_more_at_each_than_was_ordered(price, billed, excess):
    left, right = ([{"k": "a", "n": n, "price": each} for n, each in side] for side in (billed, [(9, 1), (1, 9)]))
    _, payload = match(left, right, sum=["n"], compare=[{"field": "n"}, {"field": "price", **price}])
    at_nine = {"key": "a", "field": "n", "where": {"field": "price", "value": 9}}
    assert payload["mismatches"] == [at_nine | {"left": a, "right": b} for a, b in excess]


@pytest.mark.parametrize(
    ("price", "ordered", "billed", "matched"),
    [
        ({"tolerance": "2%"}, [(5, 100), (5, 101), (1, 50)], [(10, 100)], True),
        ({"atMost": True}, [(5, 10), (5, 12), (5, 8)], [(10, 10)], True),
        ({"atMost": True}, [(5, 10), (5, 12), (5, 8)], [(10, 11)], False),
        ({"atMost": True}, [(100, 10), (1, 20), (1, 30)], [(102, 20)], False),
        ({"atMost": True}, [(100, 10), (1, 20), (1, 30)], [(2, 20), (1, 30)], False),
        ({"atMost": True}, [(100, 10), (1, 20), (1, 30)], [(100, 10), (2, 20)], True),
        ({"atMost": True}, [(1, None), (1, 20)], [(1, None), (1, 20)], True),
        ({}, [(-10, 9), (20, 1)], [(10, 9)], False),
    ],
)
def test_a_price_that_agrees_with_several_may_use_them_all_and_a_return_cannot_be_billed(
    price, ordered, billed, matched
):
    left, right = ([{"k": "a", "n": n, "price": each} for n, each in side] for side in (billed, ordered))
    compare = [{"field": "n", "atMost": True}, {"field": "price", **price}]
    assert match(left, right, sum=["n"], compare=compare)[1]["matched"] is matched


def test_a_field_cannot_be_named_by_an_expression():
    field = "{{ upload.payload }}"
    for definition in (matching(compare=[{"field": field}]), define(read(name="match", inside=None, path=field))):
        assert faults(definition) == [("invalid_config", "match")]


def test_a_number_pairs_with_its_text_but_leading_zeros_count():
    _, payload = match(rows((10, 1), (Decimal("20.0"), 1), (7, 1)), rows(("10", 1), (20, 1), ("007", 1)))
    assert (payload["onlyLeft"], payload["onlyRight"]) == (rows((7, 1)), rows(("007", 1)))


@pytest.mark.parametrize("key", ["{{ item.k }}", "{{ item.k }}-{{ item.n }}", ["{{ item.k }}", "{{ item.n }}"]])
def test_an_item_without_a_key_pairs_with_nothing(key):
    _, payload = match(rows((None, 1), ("a", 1)), rows((None, 1), ("a", 1)), key=key)
    assert payload["onlyLeft"] == payload["onlyRight"] == rows((None, 1))


@pytest.mark.parametrize(
    ("config", "item", "cause"),
    [
        ({}, {"k": "a"}, "left[0].n is missing"),
        ({}, {"n": 1}, "At left[0]: item.k is missing"),
        ({"sum": ["n"]}, {"k": "a", "n": None}, "sum of left[0].n needs a number"),
        ({"compare": [{"field": "n", "tolerance": 1}]}, {"k": "a", "n": "1"}, "left[0].n needs a number"),
    ],
)
def test_data_that_cannot_be_compared_is_an_error_even_at_severity_warning(config, item, cause):
    done, _ = match([item], rows(("a", 1)), severity="warning", **config)
    assert failure(done)[0] == "expression_error"
    assert cause in done["error"]["message"]


def test_a_finding_counts_lines_from_1():
    done, _ = match(rows(("a", 1), ("b", 1)), rows(("a", 1)))
    assert done["error"]["message"] == "Nothing on the right matches line 2 on the left, with the key b"


def test_the_findings_are_capped_and_the_payload_is_not():
    done, payload = match(rows(*((key, 1) for key in range(1_200))), [], severity="warning")
    assert (done["status"], len(payload["onlyLeft"]), len(done["findings"])) == ("completed", 1_200, 1_001)


@pytest.mark.parametrize("tolerance", [-1, "2", "some", True])
def test_a_tolerance_is_checked_at_publishing(tolerance):
    assert faults(matching(compare=[{"field": "n", "tolerance": tolerance}])) == [("invalid_config", "match")]


@pytest.mark.parametrize(("tolerance", "code"), [("2%", None), (1, "reconcile_failed"), (None, "expression_error")])
def test_a_tolerance_can_be_an_expression(tolerance, code):
    definition = matching(compare=[{"field": "n", "tolerance": "{{ upload.payload[2] }}"}])
    error = run(definition, [rows(("a", 102)), rows(("a", 100)), tolerance])["error"]
    assert (error and error["code"]) == code


def test_a_field_that_is_added_up_and_never_compared_gives_a_warning():
    assert (warnings(matching(sum=["n"])), warnings(matching(sum=["n", "m"]))) == ([], [("sum_not_compared", "match")])


NUMBERS = st.lists(st.integers(-30, 30), min_size=1, max_size=5, unique=True)


@given(NUMBERS, NUMBERS, st.integers(0, 99), st.booleans())
def test_looking_at_the_neighbours_is_as_good_as_trying_every_pair(lefts, rights, percent, at_most):
    def agrees(left, right):
        return (at_most and left <= right) or abs(left - right) * 100 <= abs(right) * percent

    config = {"field": "n", "tolerance": f"{percent}%", "atMost": at_most}
    comparison = Comparison.model_validate(config, context=Compilation(None))
    expected = [left for left in lefts if not any(agrees(left, right) for right in rights)]
    assert [left for left, _ in comparison.differences(lefts, rights, config["tolerance"])] == expected


LINES = st.lists(st.tuples(st.integers(1, 4), st.integers(1, 5)), min_size=1, max_size=4)


@given(LINES, LINES)
def test_at_most_matches_exactly_when_each_billed_unit_has_an_ordered_one_that_is_as_dear(billed, ordered):
    ours, theirs = (sorted((price for n, price in side for _ in range(n)), reverse=True) for side in (billed, ordered))
    left, right = ([{"k": "a", "n": n, "price": price} for n, price in side] for side in (billed, ordered))
    _, payload = match(left, right, sum=["n"], compare=[{"field": name, "atMost": True} for name in ("n", "price")])
    assert payload["matched"] == (len(ours) <= len(theirs) and all(map(int.__le__, ours, theirs)))
