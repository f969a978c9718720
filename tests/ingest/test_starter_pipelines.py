from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal as D

import pytest
from django.db import connection

from loops.definitions.publishing import publish
from loops.definitions.starters import starter
from tests.ingest.readers.invoices import CII, EXPECTED, UBL
from tests.support.pipelines import failure, fill, load_definition, run, step, stored, values

pytestmark = pytest.mark.usefixtures("database")


def through(name, document):
    return run(load_definition(starter(name).text), document)


def know_the_sellers():
    """Let the review starter take the sellers of these tests, and their accounts, for known."""
    sellers = ["de136695976", "atu13585627", "12345", "muhlegmbh", "otherltd", "acme"]
    fill(*((seller, "earlier") for seller in sellers), store="approved-sellers")
    accounts = [account.replace(" ", "") for account in EXPECTED["payeeAccounts"]]
    fill(*((f"de136695976 / {account}", "earlier") for account in accounts), store="approved-accounts")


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
    header = {key: EXPECTED[key] for key in ("issueDate", "currency", "orderNumber", "precedingInvoice", "seller")}
    totals = {"lineItemsTotal": total, "netTotal": total, "taxTotal": 0, "total": total}
    return header | {"number": number, "lineItems": list(lines)} | totals | more


def findings(described):
    return [(each["severity"], each["itemIndex"], each["field"]) for each in described["findings"]]


def test_a_supplier_invoice_is_stored_once_whatever_its_syntax():
    first = through("supplier-invoice", UBL.encode())
    assert (first["status"], first["findings"]) == ("completed", [])
    assert stored("invoices") == [("de136695976 / invoice / r17", EXPECTED)]
    assert values("invoice-lines") == EXPECTED["lineItems"]
    assert values("supplier-prices")[0]["price"] == D("1.27")
    assert failure(through("supplier-invoice", CII.encode()))[0] == "key_exists"


def test_line_arithmetic_and_price_drift_are_warnings():
    through("supplier-invoice", invoice("1", item(1)))
    described = through("supplier-invoice", invoice("2", item(2, amount=6), item(1, "2.70"), {"description": "Thanks"}))
    assert described["status"] == "completed"
    assert findings(described) == [("warning", None, "lineItems.0.amount"), ("warning", 1, "unitPrice")]


def test_credits_and_free_goods_set_no_price():
    assert through("supplier-invoice", invoice("1", item(1), kind="creditNote"))["status"] == "completed"
    assert through("supplier-invoice", invoice("2", item(1, "0"), item(1, sku=None)))["status"] == "completed"
    assert stored("supplier-prices") == []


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
    assert not any(map(stored, ["invoices", "invoice-spellings", "invoice-lines", "supplier-prices"]))


@pytest.fixture
def match():
    know_the_sellers()
    fill(("PO-7 / 1", {"quantity": 10, "unitPrice": D("2.50"), "currency": "EUR"}), store="order-lines")
    publish(load_definition(starter("purchase-order-match").text))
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
        ([item(1)], {"adjustments": [{"amount": 1}], "netTotal": D("3.50"), "total": D("3.50")}, (None, "netTotal")),
        ([item(1)], {"adjustments": [{"amount": 1}], "netTotal": None, "total": D("3.50")}, (None, "netTotal")),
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


@pytest.mark.parametrize(("credited", "status"), [("22.50", "completed"), ("22.49", "failed")])
def test_a_discounted_invoice_can_be_cancelled_but_not_for_less(match, credited, status):
    assert match("1", item(10, "2.25"))["status"] == "completed"
    assert match("2", item(10, amount=D(credited)), kind="creditNote")["status"] == status
    assert billed() == (0 if status == "completed" else 10)


def test_a_discount_leaves_no_room_for_a_higher_price_later(match):
    match("1", item(5, "2.00"))
    assert findings(match("2", item(5, "2.60"))) == [("error", 0, "amount")]


def test_a_negative_quantity_on_a_credit_note_is_billed_with_a_warning(match):
    described = match("1", item(-2), kind="creditNote")
    assert findings(described) == [("warning", None, "total"), ("warning", 0, "quantity")]
    assert billed() == 2


def test_an_empty_order_line_gives_way_to_the_sku(match):
    assert match("1", item(2, orderLine="", sku="1"), currency="")["status"] == "completed"
    assert [key for key, _ in stored("billed")] == ["PO-7 / 1"]


SUPPLIER, MATCH, REVIEW, GATE = "supplier-invoice", "purchase-order-match", "review-and-notify", "validation-only"
HEADERS = {SUPPLIER: "invoices", MATCH: "matched-invoices", REVIEW: "approved-invoices"}
NO_SUMS = {"lineItemsTotal": None, "netTotal": None, "taxTotal": None}


@pytest.mark.parametrize("name", [SUPPLIER, REVIEW, GATE, MATCH])
@pytest.mark.parametrize(
    ("change", "field"),
    [({"total": 26}, "total"), ({"total": None}, "total"), ({"number": "-"}, "number"), ({"seller": None}, "seller")],
)
def test_a_wrong_sum_or_a_missing_field_is_refused_or_put_before_a_person(match, name, change, field):
    described = through(name, invoice("1", item(10)) | change)
    status, severity = ("waiting", "warning") if name == REVIEW else ("failed", "error")
    assert (described["status"], findings(described)) == (status, [(severity, None, field)])
    assert described["committed"] == 0


@pytest.mark.parametrize("name", [SUPPLIER, REVIEW, GATE, MATCH])
def test_tax_explains_a_total_without_other_sums(match, name):
    described = through(name, invoice("1", item(10), **NO_SUMS | {"taxTotal": D("4.75"), "total": D("29.75")}))
    assert (described["status"], described["findings"]) == ("completed", [])


NAME_ONLY = {"seller": {"name": "MU\N{COMBINING DIAERESIS}HLE  GmbH."}}


@pytest.mark.parametrize("name", HEADERS)
def test_a_copy_is_refused_in_any_spelling(match, name):
    assert through(name, invoice("RE-26-007", item(1)))["status"] == "completed"
    numbers = ["RE - 26 - 007", "re26/7", "RE\N{EN DASH}26\xa007", "\N{FULLWIDTH LATIN CAPITAL LETTER R}E26007"]
    sellers = [{}, NAME_ONLY, {"seller": {"name": "Mühle GmbH", "taxId": "12/345"}}]
    copies = [invoice(number, item(1), **seller) for number in numbers for seller in sellers]
    copies.append(invoice("RE-26-007", item(2), seller={"name": "The Mill", "taxId": "de 136.695-976"}))
    copies.append(invoice("RE26007", item(1), seller={"name": "The Mill", "taxId": "DE136695976"}))
    copies.append(invoice("RE-26-007", item(1, "2.5"), **NAME_ONLY))
    assert [failure(through(name, copy))[0] for copy in copies] == ["key_exists"] * len(copies)
    assert [value["number"] for value in values(HEADERS[name])] == ["RE-26-007"]


@pytest.mark.parametrize("name", HEADERS)
def test_a_whole_total_is_the_same_with_or_without_cents(match, name):
    assert through(name, invoice("1", item(2)) | {"total": 5})["status"] == "completed"
    assert failure(through(name, invoice("1", item(2), **NAME_ONLY)))[0] == "key_exists"


@pytest.mark.parametrize("name", HEADERS)
def test_a_copy_is_refused_if_only_it_states_the_tax_id(match, name):
    assert through(name, invoice(17, item(1), **NAME_ONLY))["status"] == "completed"
    assert failure(through(name, invoice("17", item(1))))[0] == "key_exists"


@pytest.mark.parametrize("name", HEADERS)
def test_invoices_that_only_look_alike_are_all_stored(match, name):
    invoices = [
        invoice("1-12", item(1)),
        invoice("11-2", item(2)),
        invoice("1-120", item(1)),
        invoice("1-12", item(1), seller={"name": "Other Ltd"}),
        invoice("1-12", item(3), seller={"name": "Mühle GmbH", "taxId": "ATU13585627"}),
    ]
    assert [through(name, each)["status"] for each in invoices] == ["completed"] * len(invoices)


def test_an_invoice_that_is_taken_for_a_copy_is_let_in_by_correcting_extract(api):
    through(SUPPLIER, invoice("1-12", item(1)))
    refused = through(SUPPLIER, invoice("11-2", item(1)))
    assert failure(refused)[0] == "key_exists"
    corrections = {"extract": step(refused, "extract")["payload"] | {"number": "11-2 B"}}
    assert api.post(f"runs/{refused['id']}/retry?wait=true", {"corrections": corrections}).json["status"] == "completed"
    assert [value["number"] for value in values("invoices")] == ["1-12", "11-2 B"]


def test_of_simultaneous_copies_one_is_stored():
    publish(load_definition(starter(SUPPLIER).text))

    def upload(seller):
        try:
            return through(SUPPLIER, invoice("1", item(1), seller={"name": "Acme", "taxId": seller}))["status"]
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(upload, ["DE1", None, "12/345", "1"]))
    assert (statuses.count("completed"), len(stored("invoices")), len(stored("invoice-lines"))) == (1, 1, 1)


@pytest.mark.parametrize("name", HEADERS)
@pytest.mark.parametrize("marks", [{"kind": "creditNote", "sign": None}, {"kind": None, "sign": -1}])
def test_a_credit_note_may_bear_the_number_of_its_invoice(match, name, marks):
    through(name, invoice("1", item(4)))
    assert through(name, invoice("1", item(1), **marks))["status"] == "completed"
    assert failure(through(name, invoice("1", item(1), **marks)))[0] == "key_exists"
    assert [key.split(" / ")[1] for key, _ in stored(HEADERS[name])] == ["invoice", "creditNote"]
    assert billed() == (3 if name == MATCH else 0)


@pytest.mark.parametrize("name", [SUPPLIER, REVIEW, GATE])
def test_a_negative_credit_note_is_a_warning(match, name):
    assert findings(through(name, invoice("1", item(-2), kind="creditNote"))) == [("warning", None, "total")]


@pytest.mark.parametrize("name", HEADERS)
def test_a_corrected_invoice_is_a_warning_that_names_its_original(match, name):
    [finding] = through(name, invoice("1", item(2), typeCode="384"))["findings"]
    assert (finding["severity"], finding["message"].split(",")[0]) == ("warning", "This corrects R-9")


@pytest.mark.parametrize("name", [SUPPLIER, REVIEW, GATE, MATCH])
def test_an_empty_tax_id_gives_way_to_the_name(match, name):
    described = through(name, invoice("1", item(2), seller={"name": "Acme", "taxId": ""}))
    assert (described["status"], described["findings"]) == ("completed", [])


def test_the_gate_takes_empty_text_for_no_date():
    assert findings(through(GATE, invoice("1", item(2), issueDate=""))) == [("error", None, "issueDate")]


@pytest.mark.parametrize("name", [SUPPLIER, GATE, MATCH])
def test_numbers_given_as_text_are_refused_by_their_place(match, name):
    lines = [item(1), item(1, amount="2.50", unitPrice="2.50")]
    described = through(name, invoice("1", netTotal="5.00") | {"lineItems": lines})
    assert failure(described)[0] == "validation_failed"
    assert {field for _, _, field in findings(described)} == {"netTotal", "lineItems.1.amount", "lineItems.1.unitPrice"}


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
    bad = through("validation-only", invoice("1", item(1, amount=None), issueDate=None, **NO_SUMS | {"taxTotal": 1}))
    assert (bad["status"], findings(bad)) == (
        "failed",
        [("error", None, "lineItems.0.amount"), ("warning", None, "lineItems.0.amount"), ("error", None, "issueDate")],
    )
