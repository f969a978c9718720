from decimal import Decimal as D

import pytest

from common.values.codec import decode
from ingest.nodes.extract import Extract
from ingest.readers.extractors import recognition
from loops.definitions.publishing import plan_of
from loops.editor.controls import node_form
from loops.models import Version
from loops.runs.wording import place_of, sentence
from tests.ingest.readers.invoices import EXPECTED, UBL
from tests.ingest.readers.test_extractors import TEXTRACT
from tests.support.pipelines import define, failure, faults, loop, node, require, row, run, step

pytestmark = pytest.mark.usefixtures("database")

COLUMNS = {"sku": {}, "price": {"type": "number", "onInvalid": "warn"}}
PRICES = b"Prices\n\nsku,price\nA,3\n\nB,-1\nC,2\n"
POSITIVE = require("{{ loop.payload.item.price > 0 }}", message="Too low")


def extract(*after, locale=None, **config):
    return define(
        node("extract", "extract", config), *after, result="extract", **({"locale": locale} if locale else {})
    )


def test_plain_json_is_recorded_as_a_reference_and_no_reader_looks_at_it(monkeypatch):
    monkeypatch.setattr(recognition, "as_objects", None)
    described = run(extract(columns=COLUMNS), {"lineItems": [{"Total": D("1.10")}]})
    assert described["result"] == {"lineItems": [{"Total": D("1.10")}]}
    assert decode(row(described).steps.get(node="extract").record) == {
        "compact": "document",
        "metadata": {"format": "json"},
    }


def test_an_invoice_is_the_payload_and_its_format_the_metadata():
    described = run(extract(), UBL.encode())
    assert (described["result"], step(described, "extract")["metadata"]) == (EXPECTED, {"format": "ubl"})


def test_a_table_follows_the_pipelines_locale():
    assert run(extract(columns=COLUMNS, locale="de_DE"), b"sku;price\nA;1.250\n")["result"] == {
        "lineItems": [{"sku": "A", "price": 1250}]
    }


def test_arrays_names_the_elements_of_other_xml_that_are_always_arrays():
    described = run(extract(arrays=["line"]), b'<order id="007"><line>1</line><note>x</note></order>')
    assert described["result"] == {"order": {"@id": "007", "line": ["1"], "note": "x"}}
    assert step(described, "extract")["metadata"] == {"format": "xml"}


def test_the_editor_and_the_api_schema_offer_the_settings_that_refusals_name():
    form = node_form({"type": "extract", "config": {"headerRow": 0}})
    controls = {control.key: (control.widget, control.text) for control in form.children}
    assert [controls[key] for key in ("headerRow", "footerRows", "arrays")] == [
        ("number", "0"),
        ("number", ""),
        ("list", ""),
    ]
    assert {"footerRows", "arrays"} <= Extract.model_json_schema()["properties"].keys()


def test_a_country_is_refused_as_a_locale_but_a_version_that_has_one_still_runs(api):
    assert faults(extract(locale="CA")) == [("invalid_config", None)]
    earlier = run(extract(columns={"price": {"type": "number"}}, locale="en_CA"), b"sku;price\nA;1,250\n")
    Version.objects.update(options={"locale": "CA", "result": "extract"})
    plan_of.cache_clear()
    as_csv = {"Content-Type": "text/csv"}
    assert api.get(f"runs/{earlier['id']}")["result"] == {"lineItems": [{"price": 1250}]}
    assert api.upload(b"sku;price\nA;1,50\n", headers=as_csv).json["result"] == {"lineItems": [{"price": D("1.50")}]}
    assert "'CA' is a country" in api.upload(b"sku;price\nA;1,250\n", headers=as_csv).json["error"]["message"]


def test_an_unreadable_file_fails_the_step_with_the_cause_and_what_is_accepted():
    described = run(extract(), b"<Order>")
    assert failure(described) == ("unreadable_document", "extract", None)
    assert "malformed" in described["error"]["message"] and "Extract accepts" in described["error"]["message"]


def test_the_schema_checks_what_was_read_and_the_warnings_are_kept():
    schema = {"properties": {"lineItems": {"items": {"properties": {"price": {"type": "number"}}}}}}
    described = run(extract(columns=COLUMNS, schema=schema), b"sku,price\n\nA,call\n")
    assert failure(described) == ("validation_failed", "extract", None)
    assert [(each["severity"], each["field"], each.get("row")) for each in described["findings"]] == [
        ("warning", "price", 3),
        ("error", "lineItems.0.price", None),
    ]


@pytest.mark.parametrize(
    ("source", "index"), [("extract.payload.lineItems", 1), ("extract.payload.lineItems | sort(attribute='price')", 0)]
)
def test_a_finding_in_a_loop_names_the_row_of_the_file(source, index):
    described = run(extract(loop("{{ %s }}" % source), POSITIVE, columns=COLUMNS), PRICES)  # noqa: UP031
    assert [(each["itemIndex"], each["row"]) for each in (described["error"], *described["findings"])] == [
        (index, 6)
    ] * 2
    assert place_of(described["error"], row(described).version_id) == "Row 6"
    assert sentence(row(described), described).startswith("Row 6 of the file failed: Too low.")


def test_a_bad_cell_is_named_without_the_list_of_formats():
    message = run(extract(columns={"price": {"type": "number"}}), b"sku;price\nA;on request\n")["error"]["message"]
    assert message.endswith("'on request' is not a number.")


def test_an_item_that_is_not_from_the_file_has_no_row():
    assert "row" not in run(extract(loop([{"price": -1}]), POSITIVE, columns=COLUMNS), PRICES)["error"]


def retry(api, described, **corrections):
    return api.post(f"runs/{described['id']}/retry?wait=true", {"corrections": corrections}).json


def test_the_row_is_still_known_after_a_retry_but_not_for_corrected_lines(api):
    described = run(extract(loop("{{ extract.payload.lineItems }}"), POSITIVE, columns=COLUMNS), PRICES)
    assert retry(api, described)["error"]["row"] == 6
    error = retry(api, described, extract={"lineItems": [{"price": 0}]})["error"]
    assert (error["itemIndex"], error.get("row")) == (0, None)


def test_a_corrected_upload_is_read_instead_of_the_document(api):
    assert retry(api, run(extract(), b"<Order>"), upload={"a": 1})["result"] == {"a": 1}
    assert retry(api, run(extract(), b"<Order>"), upload=TEXTRACT)["result"]["total"] == 1284


@pytest.mark.parametrize(
    "config",
    [
        {"columns": {}}, {"columns": {"a": {"type": "money"}}}, {"columns": {"a": {"form": ["b"]}}}, {"headerRow": -1},
        {"delimiter": ";;"}, {"delimiter": '"'}, {"encoding": "klingon"}, {"encoding": "zip"},
        {"encoding": "unicode_escape"}, {"footerRows": -1},
    ],
)  # fmt: skip
def test_a_bad_config_is_found_at_publishing(config):
    assert faults(extract(**config)) == [("invalid_config", "extract")]
