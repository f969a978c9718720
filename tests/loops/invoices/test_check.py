from decimal import ROUND_HALF_UP
from decimal import Decimal as D

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loops.invoices.check import MAX_PROBLEMS, check_invoice
from tests.ingest.readers.invoices import EXPECTED


def found(invoice):
    return [(problem.severity, problem.field) for problem in check_invoice(invoice)]


def lines(*amounts):
    return [{"amount": D(amount)} for amount in amounts]


def cents(number):
    return number.quantize(D("0.01"), ROUND_HALF_UP)


RATES = st.sampled_from([0, 7, D("8.1"), 19])
MONEY = st.decimals(-500, 5000, places=2)


@st.composite
def right_invoices(draw):
    items = [
        {"quantity": quantity, "unitPrice": price, "taxRate": rate, "amount": cents(quantity * price)}
        for quantity, price, rate in draw(
            st.lists(st.tuples(st.decimals(1, 99, places=1), MONEY, RATES), min_size=1, max_size=8)
        )
    ]
    adjustments = draw(st.lists(st.fixed_dictionaries({"amount": MONEY, "taxRate": RATES}), max_size=2))
    bases = {}
    for part in items + adjustments:
        bases[part["taxRate"]] = bases.get(part["taxRate"], 0) + part["amount"]
    taxes = [{"rate": rate, "base": base, "amount": cents(base * rate / 100)} for rate, base in bases.items()]
    net, tax = sum(bases.values()), sum(each["amount"] for each in taxes)
    totals = {"lineItemsTotal": sum(item["amount"] for item in items), "netTotal": net, "taxTotal": tax}
    return {
        "typeCode": "380",
        "lineItems": items,
        "adjustments": adjustments,
        "taxes": taxes,
        "total": net + tax,
    } | totals


@given(right_invoices(), st.sets(st.sampled_from(["typeCode", "lineItemsTotal", "netTotal", "taxTotal", "total"])))
def test_a_right_invoice_passes_whichever_totals_it_leaves_out(invoice, left_out):
    assert found(invoice | dict.fromkeys(left_out)) == []


@given(right_invoices(), st.data(), st.sampled_from([D("-1.50"), 2, 900]))
def test_any_wrong_amount_is_an_error(invoice, data, mistake):
    places = [(invoice, key) for key in ("lineItemsTotal", "netTotal", "taxTotal", "total")]
    places += [(part, "amount") for key in ("lineItems", "adjustments", "taxes") for part in invoice[key]]
    holder, key = data.draw(st.sampled_from(places + [(tax, "base") for tax in invoice["taxes"]]))
    holder[key] += mistake
    assert found(invoice)[0][0] == "error"


@given(right_invoices(), st.data())
def test_a_misread_line_is_named(invoice, data):
    index = data.draw(st.integers(0, len(invoice["lineItems"]) - 1))
    invoice["lineItems"][index]["amount"] += 9
    first = check_invoice(invoice)[0]
    assert (first.severity, first.field) == ("error", f"lineItems.{index}.amount")
    assert f"Check line {index + 1}:" in first.message


@pytest.mark.parametrize(
    ("items", "total", "says"),
    [
        (lines(10, 20, 30), 30, "line 3: the sum is right without it"),
        (lines(10, 20, 20), 30, "line 2 or line 3: the sum is right without it"),
        (lines(50, 7), 43, "line 2: the sum is right with its sign reversed"),
        ([*lines(10), {"description": "Toner"}], 25, "line 2 (Toner): it states no amount"),
    ],
)
def test_other_suspects(items, total, says):
    for sums in ({"lineItemsTotal": total}, {"netTotal": total}, {"taxTotal": 1, "total": total + 1}):
        [problem] = check_invoice({"lineItems": items, **sums})
        assert (problem.severity, problem.message.partition(". Check ")[2]) == ("error", says)


@pytest.mark.parametrize(
    ("count", "off", "expected"),
    [(3, "0.03", []), (3, "0.04", ["error"]), (200, "0.99", []), (200, "2.00", ["warning"]), (200, "2.01", ["error"])],
)
def test_a_sum_may_be_off_by_a_cent_for_each_line(count, off, expected):
    invoice = {"lineItems": lines(*[10] * count), "lineItemsTotal": 10 * count + D(off)}
    assert found(invoice) == [(severity, "lineItemsTotal") for severity in expected]


@pytest.mark.parametrize(("amount", "expected"), [("19.99", []), ("20.01", [("error", "taxes.0.amount")])])
def test_the_tax_of_a_rate_may_be_off_by_one_unit(amount, expected):
    assert found({"taxes": [{"rate": 19, "base": 100, "amount": D(amount)}]}) == expected


def test_a_line_under_the_wrong_tax_rate_is_an_error():
    wrong = EXPECTED | {"lineItems": [EXPECTED["lineItems"][0] | {"taxRate": 19}]}
    assert found(wrong) == [("error", "taxes"), ("error", "taxes.0.base")]


@pytest.mark.parametrize(
    ("paper", "expected"),
    [
        ({"lineItems": lines(119), "netTotal": 100, "taxTotal": 19, "total": 119}, []),
        ({"lineItems": lines(119), "taxes": [{"rate": 19, "base": 119, "amount": 19}], "total": 119}, []),
        ({"netTotal": 100, "taxTotal": D("8.12"), "total": D("108.10")}, [("warning", "total")]),
    ],
    ids=["prices-with-tax", "base-with-tax", "cash-rounding"],
)
def test_the_habits_of_paper_are_errors_only_in_an_electronic_invoice(paper, expected):
    assert found(paper) == expected
    assert found(paper | {"typeCode": "380"})[0][0] == "error"


def test_two_taxes_may_share_a_base_on_paper():
    taxes = [{"rate": 9, "base": 100, "amount": 9}] * 2
    assert found({"lineItems": [{"amount": 100, "taxRate": 18}], "taxes": taxes, "total": 118}) == []


@pytest.mark.parametrize(
    ("invoice", "is_explained"),
    [
        ({"lineItems": lines(100), "total": 119}, False),
        ({"lineItems": [{"amount": 100, "taxRate": 19}], "total": 119}, True),
        ({"netTotal": 100, "total": 119}, True),
        ({"netTotal": 100, "total": 1190}, False),
        ({"netTotal": 100, "total": 90}, False),
    ],
)
def test_without_tax_an_odd_total_is_a_warning(invoice, is_explained):
    assert found(invoice) == ([] if is_explained else [("warning", "total")])


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"amountDue": 72}, "amountDue"),
        ({"payeeAccount": "DE03 1203 0000 0000 2020 51", "payeeAccounts": None}, "payeeAccount"),
        ({"payeeAccounts": [EXPECTED["payeeAccount"], "NL57RABO0107307511"]}, "payeeAccounts.1"),
        ({"payeeAccount": "NL57RABO0107307510"}, "payeeAccounts"),
        *(({"typeCode": code}, "precedingInvoice") for code in ("384", "471", "472", 473)),
        ({"lineItems": [EXPECTED["lineItems"][0] | {"quantity": 131}]}, "lineItems.0.amount"),
        ({"lineItems": [EXPECTED["lineItems"][0] | {"amount": None}]}, "lineItems.0.amount"),
        ({"lineItems": [{"description": "Flour"}]}, "lineItems"),
    ],
)
def test_warnings(change, field):
    assert found(EXPECTED) == []
    assert found(EXPECTED | change) == [("warning", field)]


def test_a_credit_note_with_a_negative_total_is_a_warning():
    assert found({"kind": "creditNote", "total": -5}) == [("warning", "total")]


def test_a_line_in_yen_is_rounded_to_whole_yen():
    invoice = {"lineItems": [{"quantity": 3, "unitPrice": D("33.5"), "amount": 100}]}
    assert (found(invoice | {"currency": "JPY"}), found(invoice)) == ([], [("warning", "lineItems.0.amount")])


@pytest.mark.parametrize(
    ("value", "field"),
    [
        (None, None),
        ({"order": {}}, None),
        ({"total": "12.50"}, "total"),
        ({"total": True}, "total"),
        ({"kind": "bill"}, "kind"),
        ({"kind": "creditNote", "sign": 1}, "sign"),
        ({"issueDate": "2026-02-30"}, "issueDate"),
        ({"currency": "€"}, "currency"),
        ({"seller": "Acme"}, "seller"),
        ({"lineItems": {}}, "lineItems"),
        ({"lineItems": [None]}, "lineItems.0"),
        ({"adjustments": [{"amount": "5"}]}, "adjustments.0.amount"),
        ({"lineItems": lines("1e99", "1e-99")}, None),
    ],
)
def test_a_wrong_shape_is_an_error_that_names_its_place(value, field):
    assert found(value) == [("error", field)]


def test_the_message_of_a_wrong_shape_counts_from_1():
    invoice = {"lineItems": [{}, {"amount": "5"}, None], "taxes": [{"rate": "7"}], "seller": {"name": True}}
    names = [problem.message.partition(" must be")[0] for problem in check_invoice(invoice)]
    assert names == ["amount of line 2", "line 3", "rate of item 1 of taxes", "seller.name"]


@given(st.data())
def test_no_value_makes_the_check_raise(data):
    anything = st.sampled_from([None, True, 0, -100, D("1e99"), D("1e-99"), "", "x", [], [{}], {}])
    line = EXPECTED["lineItems"][0] | data.draw(
        st.dictionaries(st.sampled_from(list(EXPECTED["lineItems"][0])), anything)
    )
    changes = data.draw(st.dictionaries(st.sampled_from(list(EXPECTED)), anything, max_size=3))
    assert all(problem.message for problem in check_invoice(EXPECTED | {"lineItems": [line]} | changes))


def test_problems_are_capped():
    problems = check_invoice({"lineItems": [{"amount": "x"}] * (MAX_PROBLEMS + 5)})
    assert (len(problems), problems[-1].message) == (MAX_PROBLEMS + 1, "There are 5 more")


def test_a_total_that_includes_the_stated_rounding_is_only_a_warning():
    invoice = {"typeCode": "380", "netTotal": 100, "taxTotal": D("7.70"), "rounding": D("0.30"), "total": 108}
    assert found(invoice) == [("warning", "total")]
    assert found(invoice | {"total": 109}) == [("error", "total")]
