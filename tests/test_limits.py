"""Each limit of docs/api.md at its real size: the last input that is taken, and the first that is not."""

import io
import zipfile

import pytest
from django.db import connection
from PIL import Image

from common.sql import query
from common.values.codec import encode
from ingest.models import Document
from ingest.readers.pages.sources.child import read_text_layers
from ingest.readers.reading import UnreadableDocument
from loops.models import Run
from loops.runs import starting
from stores.models import Entry
from tests.ingest.readers.invoices import UBL, pdf
from tests.ingest.readers.paged_files import PICTURE, file_of, pdf_of
from tests.ingest.readers.support import refusal
from tests.ingest.readers.test_workbooks import book
from tests.support.pipelines import compute, define, failure, link, loop, node, run, submit, work_off, write

MB = 1024 * 1024
EXTRACT = define(node("extract", "extract"))


def text_of(size):
    return b'"' + b"a" * (size - 2) + b'"'


def outcome(answer):
    if "errors" in answer.json:
        return answer.refusal
    return answer.json["error"]["code"] if answer.json["error"] else answer.json["status"]


def test_an_upload(api):
    api.publish(EXTRACT)
    assert outcome(api.upload(text_of(25 * MB))) == "completed"
    assert outcome(api.upload(text_of(25 * MB + 1))) == (413, "too_large")


def test_the_arrays_and_objects_of_json(api):
    api.publish(EXTRACT)
    taken, refused = (b'["[{",' + b"{}," * (2_999_998 + more) + b"[]]" for more in (0, 1))
    assert outcome(api.upload(taken)) == "completed"
    answer = api.upload(refused, headers={"Content-Type": "file/any"})
    assert (outcome(answer), "3,000,000" in answer.json["errors"][0]["detail"]) == ((400, "unreadable_document"), True)
    # One that an earlier release has accepted still opens.
    Document.objects.update(content=refused)
    assert len(Document.objects.get().json.value) == 3_000_001


def workbook_of(size):
    saved = io.BytesIO(book(Prices=[["sku", "price"], ["A", 1]]))
    with zipfile.ZipFile(saved, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/media/scan.bmp", b"x" * (size - sum(each.file_size for each in archive.infolist())))
    return saved.getvalue()


def test_an_unpacked_workbook(api):
    api.publish(EXTRACT)
    taken, refused = (api.upload(workbook_of(250 * MB + more), headers={"Content-Type": "file/any"}) for more in (0, 1))
    assert (outcome(taken), outcome(refused)) == ("completed", "unreadable_document")
    assert "250 MB" in refused.json["error"]["message"]


def with_member(name, change):
    saved = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(book(Prices=[["sku", "price"], ["A", 1]]))) as old,
        zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for member in old.namelist():
            new.writestr(member, old.read(member).replace(*change) if name in member else old.read(member))
    return saved.getvalue()


@pytest.mark.parametrize(
    "make",
    [
        lambda: with_member("sheet1", (b"</row></sheetData>", b"<c/>" * 10**6 + b"</row></sheetData>")),
        lambda: with_member("sheet1", (b"</sheetData>", (b"<a/>" * 1000 + b"<row></row>") * 17_000 + b"</sheetData>")),
        lambda: with_member("styles", (b"</cellXfs>", b"<xf/><!--row>-->" * 10**6 + b"</cellXfs>")),
        lambda: UBL.replace("</Invoice>", "<a/>" * 3 * 10**6 + "</Invoice>").encode(),
        lambda: pdf({f"{number}.xml": "<a>" + "<a/>" * 10**6 + "</a>" for number in range(3)}),
        lambda: b"{}\n" * 3 * 10**6,
    ],
    ids=["one endless row", "elements between rows", "styles", "xml", "attachments", "json lines"],
)
def test_millions_of_tiny_parts_are_refused_before_they_fill_the_memory(make):
    assert "250 MB" in refusal(make())


@pytest.mark.parametrize(
    ("make", "limit", "message"),
    [
        (lambda count: pdf_of(*[""] * count), 200, "201 pages, and the limit is 200"),
        (lambda count: pdf_of("", *[PICTURE] * count), 50, "more than 50 scanned pages"),
        (lambda count: file_of("TIFF", *[Image.new("1", (8, 8))] * count), 50, "more than 50 scanned pages"),
        (lambda height: pdf_of(PICTURE, picture_size=(10_000, height)), 5_000, "Page 1 .* 50 megapixels"),
        (lambda height: file_of("PNG", Image.new("1", (10_000, height))), 5_000, "Page 1 .* 50 megapixels"),
    ],
    ids=["pages", "scanned pages", "pages of a TIFF", "pixels in a PDF", "pixels"],
)
def test_pages_are_checked_before_any_ocr(make, limit, message):
    assert read_text_layers(make(limit))
    with pytest.raises(UnreadableDocument, match=message):
        read_text_layers(make(limit + 1))


@pytest.mark.parametrize(
    ("taken", "refused", "column"),
    [
        ("[" * 64 + "]" * 64, "[" * 65 + "]" * 65, 65),
        ('[["]"],' * 63 + "1" + "]" * 63, '[["]"],' * 64 + "1" + "]" * 64, 443),
        ("9" * 100, "9" * 101, 1),
        ("-0." + "9" * 100, "-0." + "9" * 101, 2),
        ('["1e999",1e100,1E-100]', '["1e999",1e100,1E-101]', 16),
    ],
    ids=["depth", "depth with siblings", "digits", "decimals", "exponent"],
)
def test_json(api, taken, refused, column):
    api.publish(EXTRACT)
    answer = api.upload(refused.encode())
    assert (outcome(api.upload(taken.encode())), outcome(answer)) == ("completed", (400, "unreadable_document"))
    assert f"line 1, column {column}." in answer.json["errors"][0]["detail"]


def test_nul(api):
    api.publish(EXTRACT | {"result": "extract"})
    replaced, escaped = api.upload(rb'"a\u0000"').json, api.upload(rb'"a\\u0000"').json
    assert (replaced["result"], [each["severity"] for each in replaced["findings"]]) == ("a\ufffd", ["warning"])
    assert (escaped["result"], escaped["findings"]) == (r"a\u0000", [])


def test_the_nodes_of_a_pipeline(api):
    nodes = [compute(f"n{number}", number) for number in range(200)]
    api.publish(define(*nodes[:199]))
    assert len(api.upload(1).json["steps"]) == 200
    assert outcome(api.request("PUT", "pipelines/test", define(*nodes))) == (400, "invalid_config")


def test_the_size_of_a_definition(api):
    room = 5 * MB - len(encode(define(compute("table", ""))))
    api.publish(define(compute("table", "a" * room)))
    refused = api.request("PUT", "pipelines/test", define(compute("table", "a" * (room + 1))))
    assert outcome(refused) == (400, "invalid_config")


def test_an_expression(api):
    api.publish(define(compute("long", "{{'" + "a" * 3998 + "'}}")))
    refused = api.request("PUT", "pipelines/test", define(compute("long", "{{'" + "a" * 3999 + "'}}")))
    assert (outcome(api.upload(1)), outcome(refused)) == ("completed", (400, "bad_expression"))


def test_a_computed_value(api):
    api.publish(define(compute("twice", "{{ upload.payload ~ upload.payload }}")))
    half = 25 * MB // 2
    assert outcome(api.upload("a" * half)) == "completed"
    assert outcome(api.upload("a" * (half + 1))) == "expression_error"


def test_held_writes(database):
    batches = node("each", "repeat", source="{{ upload.payload }}", batchSize=500, collect=0)
    definition = define(batches, loop("{{ each.payload.item }}", inside="each"), write(), commit="run")
    assert failure(run(definition, [1] * 100_001))[0] == "too_many_writes"
    assert run(definition, [1] * 100_000)["committed"] == Entry.objects.count() == 100_000


def test_a_chain(api):
    api.publish(
        define(
            node("on", "forward", pipeline="test", value="{{ upload.payload - 1 }}"),
            edges=[link("upload", "on", {"if": "{{ upload.payload > 0 }}"})],
        )
    )
    for forwards, codes in {10: [], 11: ["chain_too_deep"]}.items():
        api.upload(forwards)
        work_off()
        assert [each.error["code"] for each in Run.objects.filter(status="failed")] == codes


def test_queued_runs(api):
    first = submit(EXTRACT, 1)
    columns = ", ".join(connection.ops.quote_name(each.column) for each in Run._meta.fields if not each.primary_key)
    copies = f"SELECT gen_random_uuid(), {columns} FROM loops_run, generate_series(3, 100000) WHERE id = %s"
    query(f"INSERT INTO loops_run (id, {columns}) {copies}", [first.id])
    answers = []
    for _ in range(2):
        # A process trusts its count for a second.
        starting._is_queue_full.cache_clear()
        answers.append(api.upload(1, ""))
    query("TRUNCATE loops_run CASCADE")
    assert list(map(outcome, answers)) == ["queued", (429, "too_many_queued_runs")]
    assert int(answers[1].headers["Retry-After"]) > 0
