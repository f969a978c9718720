from decimal import Decimal

import pytest

from tests.support.pipelines import compute, define, failure, node, run, step

pytestmark = pytest.mark.usefixtures("database")


def validate(document=None, **config):
    return run(define(node("check", "validation", **config)), document)


def test_every_rule_is_tried_and_the_first_error_is_the_steps():
    done = validate(
        rules=[
            {"check": False, "message": "hm", "severity": "warning"},
            {"check": False, "message": "never", "if": "{{ 1 > 2 }}"},
            {"check": "{{ 1 > 2 }}\n", "field": "a"},
            {"check": False, "message": "second"},
        ]
    )
    assert [(f["severity"], f["field"], f["message"]) for f in done["findings"]] == [
        ("warning", None, "hm"),
        ("error", "a", "This is not true: {{ 1 > 2 }}"),
        ("error", None, "second"),
    ]
    assert done["error"]["message"] == "This is not true: {{ 1 > 2 }} (and 1 more)"
    assert step(done, "check")["payload"] == {"valid": False, "findings": done["findings"]}


@pytest.mark.parametrize("value", [1, "true", None, []])
def test_a_check_must_give_true_or_false(value):
    assert failure(validate(value, rules=[{"check": "{{ upload.payload }}"}])) == ("expression_error", "check", None)


def test_a_schema_names_each_field_and_is_exact_about_decimals():
    line = {"required": ["sku"], "properties": {"price": {"multipleOf": Decimal("0.01")}}}
    lines = [{"sku": "a", "price": Decimal("19.99")}, {"price": Decimal("0.070000000000000000001")}]
    done = validate(lines, value="{{ upload.payload }}", schema={"items": line})
    assert sorted(finding["field"] for finding in done["findings"]) == ["1.price", "1.sku"]
    assert failure(done)[0] == "validation_failed"


def test_the_findings_so_far_are_a_snapshot():
    def warn(name):
        return node(name, "validation", rules=[{"check": False, "severity": "warning"}])

    done = run(define(warn("a"), compute("seen", "{{ run.findings }}"), warn("b"), result="seen"))
    assert done["result"] == done["findings"][:1]


@pytest.mark.parametrize(("severity", "status"), [("error", "failed"), ("warning", "completed")])
def test_an_invoice_is_checked_beside_the_rules_at_the_nodes_severity(severity, status):
    invoice = {"typeCode": "384", "lineItems": [{"amount": 5}], "lineItemsTotal": 6}
    done = validate(invoice, invoice="{{ upload.payload }}", rules=[{"check": False, "field": "a"}], severity=severity)
    assert (done["status"], [(each["severity"], each["field"]) for each in done["findings"]]) == (
        status,
        [(severity, "lineItemsTotal"), ("warning", "precedingInvoice"), (severity, "a")],
    )
