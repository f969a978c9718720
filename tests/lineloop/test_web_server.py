"""The web server, as clients on real sockets meet it."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.client import HTTPResponse
from urllib.parse import quote, urlsplit

import pytest

from common.request_slots import SLOT_COUNT
from common.values.codec import decode
from ingest.models import Document
from ingest.uploads import MAX_UPLOAD_BYTES
from loops.models import Run
from loops.runs.waiting import THREAD_COUNT
from tests.support.pipelines import define, loop, node, values, write
from tests.support.processes import eventually, family

UPLOAD = "POST /api/v1/pipelines/test/documents?wait=true"


@pytest.fixture
def served(processes):
    _, api = processes.serve("--workers", 0, LINELOOP_ALLOW_NETWORKS="127.0.0.1/32")
    api.publish(define(loop(), write()))
    return api


@contextmanager
def connected(api):
    with socket.create_connection(("127.0.0.1", urlsplit(api.url).port), timeout=60) as line:
        yield line


def head(api, request, *headers):
    lines = [f"{request} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {api.key}", *headers, "", ""]
    return "\r\n".join(lines).encode()


def answer(line, method=None):
    with HTTPResponse(line, method=method) as response:
        response.begin()
        return response.status, response.read()


def exchange(api, message):
    with connected(api) as line:
        line.sendall(message)
        status, body = answer(line)
    return status, decode(body)


def test_clients_that_stall_in_their_headers_or_bodies_hold_up_nobody_and_can_still_finish(served):
    message = head(served, UPLOAD, "Content-Length: 3") + b"[1]"
    with ExitStack() as stack:
        stalled = [(stack.enter_context(connected(served)), cut) for cut in (20, -1) * 100]
        for line, cut in stalled:
            line.sendall(message[:cut])
        assert (served.upload([2]).status, values()) == (200, [2])
        for line, cut in stalled[:2]:
            line.sendall(message[cut:])
            assert answer(line)[0] == 200
    # The others were cut short.
    assert (served.upload([3]).status, values(), Run.objects.count()) == (200, [2, 1, 1, 3], 4)


def test_bodies_are_read_in_chunks_and_refused_as_soon_as_they_are_known_to_be_too_large(served):
    chunked, excess = "Transfer-Encoding: chunked", b" " * (MAX_UPLOAD_BYTES + 1)
    assert exchange(served, head(served, UPLOAD, chunked) + b"2\r\n[1\r\n3\r\n,2]\r\n0\r\n\r\n")[0] == 200
    for message in (
        head(served, UPLOAD, "Content-Length: 99999999999"),
        head(served, UPLOAD, chunked) + b"%x\r\n%b" % (2 * len(excess), excess),
        head(served, UPLOAD, chunked) + b"1" * (2 * len(excess) + 2),
        # A client that reads nothing until it has sent everything.
        head(served, UPLOAD, f"Content-Length: {len(excess)}", "Connection: close") + excess,
    ):
        status, body = exchange(served, message)
        assert (status, body["errors"][0]["code"]) == (413, "too_large")
    with connected(served) as line:
        line.sendall(head(served, UPLOAD, f"Content-Length: {len(excess)}", "Expect: 100-continue"))
        assert line.recv(12) == b"HTTP/1.1 413"
    assert values() == [1, 2]


def test_clients_that_stall_or_read_nothing_do_not_delay_a_stop(processes):
    server, api = processes.serve("--workers", 0)
    api.publish(define())
    document = api.upload(b"[1]".ljust(20_000_000)).json["document"]
    with connected(api) as sending, connected(api) as not_reading:
        sending.sendall(b"GET /")
        not_reading.sendall(head(api, f"GET /api/v1/documents/{document}/content"))
        assert not_reading.recv(12) == b"HTTP/1.1 200"
        [_, web] = family(server.pid)
        os.kill(web, signal.SIGTERM)
        eventually(lambda: "ended with status 0" in processes.output(server))


def test_long_and_unescaped_addresses_work_and_head_gets_no_body(served):
    assert exchange(served, head(served, f"{UPLOAD}&filename=Müller.json", "Content-Length: 3") + b"[1]")[0] == 200
    assert Document.objects.get().filename == "Müller.json"
    served.request("POST", "stores/main/entries", [{"key": "語" * 500, "value": 7}])
    assert [each["value"] for each in served.get(f"stores/main/entries?key={quote('語' * 500)}")["results"]] == [7]
    with connected(served) as line, line.makefile("rb") as answers:
        line.sendall(head(served, "HEAD /healthz", "Connection: close"))
        assert answers.read().endswith(b"\r\n\r\n")


def test_waiting_uploads_hold_up_no_other_request_and_are_queued_while_no_thread_is_free(served, receiver):
    receiver.replies = [receiver.hold]
    served.publish(define(node("call", "http", url=receiver.url, timeoutSeconds=120), slug="slow"))
    count = THREAD_COUNT + SLOT_COUNT
    with ThreadPoolExecutor(count + 1) as clients:
        slow = [clients.submit(served.upload, [1], slug="slow") for _ in range(count)]
        eventually(lambda: len(receiver.requests) == THREAD_COUNT and Run.objects.count() == count)
        dry = clients.submit(served.upload, [5], "dryRun=true", "slow")
        eventually(lambda: Run.objects.count() > count)
        assert f"lineloop_queue_depth {SLOT_COUNT + 1}.0" in served.request("GET", "/metrics").content.decode()
        assert (served.upload([2]).status, values()) == (200, [2])
        assert not any(each.done() for each in slow)
        # There is no worker, so the web process takes them from the queue itself.
        receiver.released.set()
        assert [each.result().status for each in slow] == [200] * count
        assert (dry.result().status, dry.result().json["dryRun"]) == (200, True)
    assert len(receiver.requests) == count
