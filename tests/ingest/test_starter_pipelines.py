from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal as D

import pytest
from django.db import connection

from loops.definitions import text
from loops.definitions.publishing import publish
from loops.definitions.starters import starter
from tests.ingest.readers.invoices import CII, EXPECTED, UBL
from tests.support.pipelines import failure, fill, run, stored, values

pytestmark = pytest.mark.usefixtures("database")


def through(name, document):
    return run(text.load(starter(name).text.encode()), document)


def item(quantity, price="2.50", **more):
    return {
        "sku": "A",
        "orderLine": "1",
        "quantity": quantity,
        "unitPrice": D(price),
        "amount": quantity * D(price),
        **more,
    }


def invoice(number, *lines, **more):
    total = sum(line.get("amount") or 0 for line in lines)
    totals = {"lineItemsTotal": total, "netTotal": total, "taxTotal": 0, "total": total}
    return EXPECTED | {"number": number, "lineItems": list(lines)} | totals | more


def findings(described):
    return [(each["severity"], each["itemIndex"], each["field"]) for each in described["findings"]]


def test_a_supplier_invoice_is_stored_once_whatever_its_syntax():
    first = through("supplier-invoice", UBL.encode())
    assert (first["status"], first["findings"], first["committed"]) == ("completed", [], 3)
    assert [(key, value["total"]) for key, value in stored("invoices")] == [("DE136695976 / R-17", D("171.20"))]
    assert values("supplier-prices")[0]["price"] == D("1.27")
    assert (
        failure(through("supplier-invoice", CII.replace("DE136695976", "de 136 695 976").encode()))[0] == "key_exists"
    )
    assert through("supplier-invoice", CII.replace("DE136695976", "DE2").encode())["status"] == "completed"


def test_line_arithmetic_and_price_drift_are_warnings():
    through("supplier-invoice", invoice("1", item(1)))
    described = through("supplier-invoice", invoice("2", item(2, amount=6), item(1, "2.70"), {"description": "Thanks"}))
    assert described["status"] == "completed"
    assert findings(described) == [("warning", 0, "amount"), ("warning", 1, "unitPrice")]


@pytest.mark.parametrize(
    "document",
    [
        invoice("1", item(1), lineItemsTotal=3),
        invoice(None, item(1)),
        invoice("1", item(1), item(1, sku="x" * 600)),
        b"a,b\n1,2\n",
    ],
    ids=["sum", "number", "line", "table"],
)
def test_nothing_is_stored_of_a_bad_supplier_invoice(document):
    assert through("supplier-invoice", document)["status"] == "failed"
    assert stored("invoices") + stored("invoice-lines") + stored("supplier-prices") == []


@pytest.fixture
def match():
    fill(("PO-7 / 1", {"quantity": 10, "unitPrice": D("2.50"), "currency": "EUR"}), store="order-lines")
    publish(text.load(starter("purchase-order-match").text.encode()))
    return lambda *arguments, **more: through("purchase-order-match", invoice(*arguments, **more))


def billed():
    return sum(value["quantity"] for value in values("billed"))


def test_an_order_can_be_billed_in_parts_and_again_after_a_credit(match):
    assert [match(number, item(5))["status"] for number in "123"] == ["completed", "completed", "failed"]
    assert match("4", item(2), sign=-1)["status"] == match("5", item(2))["status"] == "completed"
    assert billed() == 10


@pytest.mark.parametrize(
    ("lines", "more", "found"),
    [
        ([item(6), item(6)], {}, (1, "quantity")),
        ([item(1, "2.51")], {}, (0, "amount")),
        ([item(1, orderLine="2")], {}, (0, "orderLine")),
        ([item(1) | {"quantity": None}], {}, (0, None)),
        ([item(1)], {"currency": "GBP"}, (0, "currency")),
        ([item(1)], {"sign": -1}, (0, "quantity")),
        ([item(1)], {"netTotal": 99}, (None, "netTotal")),
        ([item(1)], {"orderNumber": None}, (None, "orderNumber")),
    ],
)
def test_no_more_is_billed_than_was_ordered(match, lines, more, found):
    assert findings(match("1", *lines, **more)) == [("error", *found)]
    assert stored("billed") + stored("matched-invoices") == []


def test_simultaneous_invoices_never_overbill_an_order_line(match):
    def upload(number):
        try:
            return match(str(number), item(3))["status"]
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        statuses = list(pool.map(upload, range(6)))
    assert (statuses.count("completed"), billed()) == (3, 9)


def test_a_price_list_is_imported_and_a_leap_in_price_is_a_warning():
    through("price-list", "Art.-Nr.;Preis;Gültig ab\na-1;1,50;13.04.2026\n007;2;\n".encode())
    described = through("price-list", b"SKU,Unit price\nA-1,150\n")
    assert [(key, value["price"]) for key, value in stored("price-list")] == [
        ("A-1", D("1.5")),
        ("007", 2),
        ("A-1", 150),
    ]
    assert findings(described) == [("warning", 0, "price")]


def test_each_bad_row_of_a_price_list_is_named_and_nothing_is_stored():
    described = through("price-list", b"March\n\nSKU,Price\nA,1\nB,\n,3\nA,1\n")
    assert [(each["row"], each["field"]) for each in described["findings"]] == [(5, "price"), (6, "sku"), (7, "sku")]
    assert (described["status"], stored("price-list")) == ("failed", [])


def test_a_price_that_cannot_be_read_fails_its_row_like_any_other():
    described = through("price-list", b"SKU,Price\nA,1\nB,on request\nC,-1\n")
    assert [(each["severity"], each["row"]) for each in described["findings"]] == [
        ("warning", 3),
        ("error", 3),
        ("error", 4),
    ]
    assert (described["status"], stored("price-list")) == ("failed", [])


def test_the_gate_passes_a_good_invoice_and_reports_all_faults_of_a_bad_one():
    good = through("validation-only", UBL.encode())
    assert (good["status"], good["findings"], good["committed"], good["result"]) == ("completed", [], 0, EXPECTED)
    bad = through("validation-only", invoice("1", item(1, amount=None), issueDate=None, total=5))
    assert (bad["status"], findings(bad)) == (
        "failed",
        [("error", 0, "amount"), ("error", None, "issueDate"), ("error", None, "total")],
    )
