import io
from decimal import Decimal

import pytest
from openpyxl import load_workbook

from loops.models import Download
from tests.support.api import Api
from tests.support.pipelines import define, failure, node, require, run

pytestmark = pytest.mark.usefixtures("database")


def exporting(*after, commit="step", **config):
    return define(
        node("file", "download", {"value": "{{ upload.payload }}"} | config), *after, result="file", commit=commit
    )


def fetch(api, value, **config):
    answer = api.request("GET", run(exporting(**config), value)["result"]["url"])
    assert answer.status == 200
    return answer


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ([{"z": Decimal("-1.50"), "=a": "=1+1"}, {"b": [1], "z": None}], "z,'=a,b\r\n-1.50,'=1+1,\r\n,,[1]\r\n"),
        ({"a": "Grüße, 007"}, 'a\r\n"Grüße, 007"\r\n'),
        ([["a", "b"], [1, 2]], "a,b\r\n1,2\r\n"),
        (["a", 1], "a\r\n1\r\n"),
        ([], ""),
    ],
)
def test_a_csv_file_has_every_key_in_its_order(api, value, text):
    assert fetch(api, value, format="csv").content.decode("utf-8-sig") == text


def test_a_workbook_opens_with_its_values_intact(api):
    answer = fetch(api, [{"sku": "007", "note": "=1+1", "net": Decimal("19.90"), "id": 10**22 + 1}], filename="a.xlsx")
    sheet = load_workbook(io.BytesIO(answer.content), data_only=True).active
    assert list(map(list, sheet.values)) == [["sku", "note", "net", "id"], ["007", "=1+1", 19.9, str(10**22 + 1)]]


def test_json_is_the_default_and_is_saved_not_shown(api):
    answer = fetch(api, {"net": Decimal("19.90")})
    assert (answer.content, answer.headers["Content-Disposition"]) == (
        b'{"net":19.90}',
        'attachment; filename="file.json"',
    )


@pytest.mark.parametrize(
    ("asked", "filename"),
    [
        ("RE 2026/17", "RE 2026_17.csv"),
        ("Rechnung Müller.CSV", "Rechnung Müller.CSV"),
        ('../a\r\n"b".exe', "_a___b_.exe.csv"),
        ("", "file.csv"),
        ("ä" * 500, "ä" * 100 + ".csv"),
    ],
)
def test_any_text_makes_a_harmless_filename(api, asked, filename):
    result = run(exporting(value=[1], format="csv", filename="{{ upload.payload }}"), asked)["result"]
    assert (result["filename"], api.request("GET", result["url"]).status) == (filename, 200)


@pytest.mark.parametrize(
    "value", ["text", [{"a": 1}, 2], [{"a": "x" * 40_000}], [{str(key): 1} for key in range(1_500)]], ids=range(4)
)
def test_what_is_no_table_or_too_large_for_one_fails_the_step(value):
    assert failure(run(exporting(format="xlsx"), value))[0] == "invalid_table"


def test_a_file_is_served_only_to_those_who_may_read_its_run():
    url = run(exporting(), 1)["result"]["url"]
    keys = [Api.in_role("viewer"), Api.in_role("uploader"), Api.in_role("viewer", pipelines=["other"]), Api("none")]
    assert [key.request("GET", url).status for key in keys] == [200, 404, 404, 401]


def test_neither_a_dry_run_nor_a_run_that_drops_what_it_held_leaves_a_file():
    run(exporting(), 1, dry_run=True)
    run(exporting(require(False, inside=None), commit="run"), 1)
    assert Download.objects.count() == 0
