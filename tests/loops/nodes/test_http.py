import gzip
import json
import logging
import socket
import zlib
from decimal import Decimal

import pytest

from common.values.codec import encode
from loops.contract.frame import Frame
from loops.models import Run, Step
from loops.nodes import http
from loops.runs.cancelling import cancel
from loops.runs.retrying import retry
from tests.loops.nodes.repeat.building import again, call, repeat
from tests.support.pipelines import (
    compute,
    define,
    failure,
    faults,
    link,
    node,
    require,
    reread,
    row,
    run,
    statuses,
    step,
    submit,
    work_off,
)
from tests.support.receivers import Reply

pytestmark = pytest.mark.usefixtures("database")
SECRET = "t0p/s3cret+ä"


@pytest.fixture(autouse=True)
def short_pauses_and_a_secret(monkeypatch):
    monkeypatch.setattr(http, "FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setenv("LINELOOP_SECRET_TOKEN", SECRET)


@pytest.fixture
def closed_port(receiver):
    """A URL at which connections are refused: the port is the test's own, and does not listen."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def ask(url, document=None, **config):
    return run(define(node("ask", "http", url=url, **config), result="ask"), document)


def test_numbers_keep_their_digits_both_ways(receiver):
    receiver.replies = [Reply(201, b'{"rate": 1.10, "id": 12345678901234567890123}')]
    done = ask(receiver.url, {"total": Decimal("19.90")}, body="{{ upload.payload }}")
    assert encode(done["result"]) == b'{"status":201,"body":{"rate":1.10,"id":12345678901234567890123}}'
    [request] = receiver.requests
    assert (request.method, request.content) == ("POST", b'{"total":19.90}')
    assert request.headers["Content-Type"] == "application/json"


@pytest.mark.parametrize(
    ("reply", "body"),
    [
        (Reply(204), None),
        (Reply(200, b"19.90"), "19.90"),
        (Reply(200, b"[no json"), "[no json"),
        (Reply(200, b"a\0b"), "a\ufffdb"),
        (Reply(200, "Grüße".encode("latin-1"), {"Content-Type": "text/plain; charset=iso-8859-1"}), "Grüße"),
        (Reply(200, gzip.compress(b'{"a": 1}'), {"Content-Encoding": "gzip"}), {"a": 1}),
        (Reply(200, b"".join(map(gzip.compress, [b"one ", b"", b"two"])), {"Content-Encoding": "gzip"}), "one two"),
        (Reply(200, gzip.compress(b"one"), {"Content-Encoding": "X-Gzip"}), "one"),
        (Reply(200, zlib.compress(b"one"), {"Content-Encoding": "deflate"}), "one"),
        (Reply(204, b"", {"Content-Encoding": "gzip"}), None),
    ],
)
def test_an_answer_is_json_or_text_or_null(receiver, reply, body):
    receiver.replies = [reply]
    assert ask(receiver.url)["result"]["body"] == body


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(200, b'{"total": 1', {"Content-Type": "application/json"}), "cut short"),
        (Reply(200, b"12", {"Content-Length": 5}), "complete message body"),
        (Reply(200, gzip.compress(b"1234" * 99)[:-9], {"Content-Encoding": "gzip"}), "cut short"),
        (Reply(200, gzip.compress(bytes(26 * 2**20), 1), {"Content-Encoding": "gzip"}), "larger than 25 MB"),
        (Reply(200, gzip.compress(bytes(2**20)) * 26, {"Content-Encoding": "gzip"}), "larger than 25 MB"),
        (Reply(200, (gzip.compress(b"1234") * 2)[:-9], {"Content-Encoding": "gzip"}), "cut short"),
        (Reply(200, zlib.compress(b"1234")[:-2], {"Content-Encoding": "deflate"}), "cut short"),
        (Reply(200, b"plain", {"Content-Encoding": "gzip"}), "Not a gzipped file"),
        (lambda *_: Reply(200, bytes(26 * 2**20)), "larger than 25 MB"),
    ],
    ids=["json", "length", "gzip", "large unpacked", "many members", "last member", "deflate", "not gzip", "large"],
)
def test_a_broken_or_huge_answer_fails_the_step(receiver, reply, cause):
    receiver.replies = [reply]
    done = ask(receiver.url)
    assert failure(done) == ("http_error", "ask", None)
    assert cause in done["error"]["message"]


@pytest.mark.parametrize(
    ("template", "path"),
    [
        (
            "BASE/a/{{ upload.payload.text }}?q={{ upload.payload.text }}",
            "/a/x%2Fy%3F%23%26%20%25?q=x%2Fy%3F%23%26%20%25",
        ),
        ("{{ upload.payload.base }}/a/{{ upload.payload.text }}", "/a/x%2Fy%3F%23%26%20%25"),
        ("{{ upload.payload.base ~ '/a/' ~ upload.payload.text }}", "/a/x%2Fy%3F%23%26%20%25"),
        ("{{ upload.payload.base }}", "/"),
        ("BASE/ü/{{ 1.50 }}", "/%C3%BC/1.50"),
    ],
)
def test_values_in_a_url_are_encoded(receiver, template, path):
    ask(template.replace("BASE", receiver.url), {"base": receiver.url, "text": "x/y?#& %"})
    assert [request.path for request in receiver.requests] == [path]


def test_the_query_is_added_to_that_of_the_url(receiver):
    query = {"q": "{{ upload.payload }}", "ids": [1, Decimal("2.50")], "none": None, "all": True}
    ask(f"{receiver.url}/?page=1#top", "a&b=c", query=query)
    assert receiver.requests[0].path == "/?page=1&q=a%26b%3Dc&ids=1&ids=2.50&all=true"


@pytest.mark.parametrize(
    ("content_type", "body", "sent"),
    [
        ("application/xml", "<a>ä</a>", "<a>ä</a>".encode()),
        ("application/x-www-form-urlencoded", {"a": "b&c"}, b"a=b%26c"),
        ("application/json", 'say "a"', b'"say \\"a\\""'),
    ],
)
def test_the_content_type_decides_how_the_body_is_sent(receiver, content_type, body, sent):
    ask(receiver.url, method="put", headers={"content-type": content_type}, body=body)
    assert [(request.method, request.content) for request in receiver.requests] == [("PUT", sent)]


def test_text_that_would_change_the_request_is_refused_before_anything_is_sent(receiver):
    assert failure(ask(receiver.url + "/a/{{ upload.payload }}/b", ".."))[0] == "invalid_url"
    assert failure(ask("{{ upload.payload }}", "no url"))[0] == "invalid_url"
    assert failure(ask(receiver.url, "x" * 70_000, query={"q": "{{ upload.payload }}"}))[0] == "invalid_url"
    assert failure(ask(receiver.url, "a\r\nX-B: c", headers={"X-A": "{{ upload.payload }}"}))[0] == "invalid_header"
    assert receiver.requests == []


@pytest.mark.parametrize(
    "config",
    [
        {"url": ""},
        {"url": "host.invalid/a"},
        {"url": "ftp://host.invalid/a"},
        {"url": "https://me:word@host.invalid"},
        {"url": "https://host.invalid:70000"},
        {"url": "https://host..invalid"},
        {"headers": {"A B": "c"}},
        {"headers": {"content-length": 1}},
        {"method": "FETCH"},
        {"retries": 11},
        {"timeoutSeconds": 0},
        {"timeoutSeconds": "5"},
    ],
)
def test_a_config_that_can_never_work_is_not_published(config):
    assert faults(define(node("ask", "http", {"url": "{{ upload.payload }}"} | config))) == [("invalid_config", "ask")]


@pytest.mark.parametrize("field", ["url", "body"])
def test_secrets_cannot_be_read_outside_headers_and_query(field):
    config = {"url": "{{ upload.payload }}", field: "{{ secrets.TOKEN }}"}
    assert faults(define(node("ask", "http", config))) == [("unknown_reference", "ask")]


@pytest.mark.parametrize("as_read", [SECRET, SECRET.encode().decode("latin-1")])
def test_a_secret_is_not_recorded_as_another_servers_json_spells_it(receiver, as_read):
    receiver.replies = [Reply(401, json.dumps(as_read).replace("/", "\\/").encode())]
    done = ask(receiver.url, headers={"Authorization": "{{ secrets.TOKEN }}"})
    assert done["error"]["message"].endswith('401. "[secret]"')


@pytest.mark.parametrize("status", [200, 401])
def test_a_secret_is_sent_but_not_recorded_even_if_the_answer_quotes_it(receiver, caplog, status):
    caplog.set_level(logging.DEBUG)
    receiver.replies = [lambda request, _: Reply(status, {"path": request.path, SECRET: [f"bad token {SECRET}"]})]
    done = ask(
        receiver.url, headers={"Authorization": "Bearer {{ secrets.TOKEN }}"}, query={"k": "{{ secrets.TOKEN }}"}
    )
    assert receiver.requests[0].headers["Authorization"].encode("latin-1").decode() == f"Bearer {SECRET}"
    assert step(done, "ask")["payload"]["body"] == {"path": "/?k=[secret]", "[secret]": ["bad token [secret]"]}
    assert "s3cret" not in f"{done}{[bytes(each.record) for each in Step.objects.all()]}{caplog.text}"


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("{{ secrets.TOKEN | number }}", "withheld"),
        ("{{ upload.payload[secrets.TOKEN] }}", "withheld"),
        ("{{ secrets.OTHER }}", "LINELOOP_SECRET_OTHER is not set"),
    ],
)
def test_an_error_never_quotes_a_secret(receiver, expression, cause):
    done = ask(receiver.url, {}, headers={"X-Token": expression})
    assert failure(done)[0] == "expression_error"
    assert cause in done["error"]["message"]
    assert "s3cret" not in str(done)


def test_a_redirect_is_not_followed(receiver):
    receiver.replies = [Reply(302, headers={"Location": f"{receiver.url}/there"})]
    assert "Redirects are not followed" in ask(receiver.url)["error"]["message"]
    assert len(receiver.requests) == 1


def test_the_time_limit_holds_for_an_answer_that_trickles(receiver):
    def trickle(request, connection):
        connection.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while not receiver.released.wait(0.02):
            connection.write(b"a")

    receiver.replies = [trickle]
    assert failure(ask(receiver.url, timeoutSeconds=Decimal("0.2")))[0] == "timeout"


def test_retries_carry_one_idempotency_key_and_another_run_has_another(receiver):
    receiver.replies = [Reply(503), Reply(429), Reply(500), Reply(200)]
    failed = ask(receiver.url, retries=2)
    assert step(failed, "ask")["metadata"] == {"attempts": 3}
    retry(row(failed), None)
    work_off()
    assert reread(failed)["status"] == "completed"
    ask(receiver.url)
    *same, other = [request.headers["Idempotency-Key"] for request in receiver.requests]
    assert (len(same), len(set(same))) == (4, 1)
    assert other not in same


@pytest.mark.parametrize(("when", "keys"), [("always", 1), ("failure", 2)])
def test_after_a_retry_only_the_report_of_a_failure_has_another_key(receiver, when, keys):
    nodes = compute("a", False), require("{{ a.payload }}", inside=None), node("ask", "http", url=receiver.url)
    edges = [link("upload", "a"), link("a", "require"), link("require", "ask", when=when)]
    retry(row(run(define(*nodes, edges=edges))), None)
    work_off()
    sent = [request.headers["Idempotency-Key"] for request in receiver.requests]
    assert (len(sent), len(set(sent))) == (2, keys)


def test_a_call_that_an_always_edge_repeats_with_corrected_data_is_warned_of(receiver):
    nodes = require("{{ upload.payload < 100 }}", inside=None), node("ask", "http", url=receiver.url, body=1)
    failed = run(define(*nodes, edges=[link("upload", "require"), link("require", "ask", when="always")]), 500)
    assert [each["node"] for each in again(failed)["findings"]] == ["require"]
    assert [each["node"] for each in again(failed, upload=5)["findings"]] == ["ask"]


def test_a_refusal_is_not_retried_and_its_body_is_kept(receiver):
    receiver.replies = [Reply(422, {"why": "closed period"})]
    done = ask(receiver.url, retries=3)
    assert "422" in done["error"]["message"] and "closed period" in done["error"]["message"]
    assert step(done, "ask")["payload"] == {"status": 422, "body": {"why": "closed period"}}
    assert len(receiver.requests) == 1


@pytest.mark.parametrize(("answers", "status"), [([409], "failed"), ([503, 409, 409, 201], "completed")])
@pytest.mark.parametrize("retried_by", ["node", "repeat"])
def test_a_conflict_is_retried_only_after_an_attempt_with_the_same_key(receiver, answers, status, retried_by):
    receiver.replies = list(map(Reply, answers))
    by_repeat = repeat(times=1, retries=3, backoff="none"), call(receiver)
    nodes = by_repeat if retried_by == "repeat" else [node("ask", "http", url=receiver.url, retries=3)]
    assert (run(define(*nodes))["status"], len(receiver.requests)) == (status, len(answers))


def test_a_conflict_is_retried_after_a_retry_of_the_run(receiver):
    receiver.replies = [Reply(503), Reply(503), Reply(409), Reply(201)]
    assert again(ask(receiver.url, retries=1))["status"] == "completed"


def test_a_conflict_is_retried_after_a_crash(receiver):
    receiver.replies = [Reply(409), Reply(201)]
    submit(define(node("ask", "http", url=receiver.url, retries=1)), None)
    Run.objects.update(attempt=1, lost_attempts=1)
    work_off()
    assert Run.objects.get().status == "completed"


def test_a_long_retry_after_frees_the_worker_and_is_not_cut_short(receiver, monkeypatch):
    receiver.replies = [Reply(429, headers={"Retry-After": 600}), Reply(200)]
    waiting = ask(receiver.url, retries=1)
    retry_at = http.datetime.fromisoformat(step(waiting, "ask")["metadata"]["until"])
    assert 590 < (retry_at - http.clock.now()).total_seconds() <= 600
    monkeypatch.setattr(http.clock, "now", lambda: retry_at)
    work_off(early=True)
    assert (reread(waiting)["status"], step(waiting, "ask")["metadata"]) == ("completed", {"attempts": 2})


def test_a_cancelled_run_calls_no_more(receiver, monkeypatch):
    receiver.replies = [Reply(503)]
    queued = submit(define(node("ask", "http", url=receiver.url, retries=5)), None)
    monkeypatch.setattr(http, "fault_point", lambda name: cancel(queued, None))
    work_off()
    assert len(receiver.requests) == 1


@pytest.mark.parametrize(
    ("status", "retries", "is_transient"),
    [(503, 0, True), (429, 0, True), (None, 0, True), (404, 0, False), (503, 1, False)],
)
def test_a_passing_fault_says_so_unless_the_node_retries_itself(
    receiver, closed_port, monkeypatch, status, retries, is_transient
):
    outcomes, failed = [], Frame.failed
    monkeypatch.setattr(Frame, "failed", lambda *a, **k: outcomes.append(failed(*a, **k)) or outcomes[-1])
    receiver.replies = [Reply(status)]
    ask(receiver.url if status else closed_port, retries=retries)
    assert [outcome.is_transient for outcome in outcomes] == [is_transient]


def test_what_fed_a_call_can_be_corrected_only_if_nothing_went_out(api, receiver, closed_port):
    receiver.replies = [Reply(500)]
    nodes = compute("target", "{{ upload.payload }}"), node("ask", "http", url="{{ target.payload }}")
    definition = define(*nodes, correctable=["target"])
    path = f"runs/{run(definition, closed_port)['id']}/retry?wait=true"
    assert api.post(path, {"corrections": {"target": receiver.url}}).status == 422
    assert api.post(path, {"corrections": {"target": closed_port}}).refusal == (409, "already_acted")


def test_a_dry_run_skips_the_call_and_what_reads_it(receiver):
    nodes = node("ask", "http", url=receiver.url), compute("rate", "{{ ask.payload.body }}"), compute("other", 1)
    done = run(define(*nodes), dry_run=True)
    assert statuses(done) == {"upload": "completed", "ask": "skipped", "rate": "skipped", "other": "completed"}
    assert receiver.requests == []


def test_a_call_of_an_earlier_attempt_still_forbids_a_correction(api, receiver, settings):
    receiver.replies = [Reply(500)]
    path = f"runs/{ask(receiver.url)['id']}/retry?wait=true"
    settings.LINELOOP_ALLOW_NETWORKS = []
    assert api.post(path).json["error"]["code"] == "address_not_allowed"
    assert api.post(path, {"corrections": {"upload": 1}}).refusal == (409, "already_acted")
