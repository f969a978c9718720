import json
import logging
import socket
from urllib.parse import urlsplit

import httpx
from django.db import DatabaseError

from common.sql import query
from lineloop.monitoring.logs import JSONFormatter
from loops.nodes.transform import Transform
from tests.support.pipelines import compute, define, failure, node, run
from tests.support.processes import eventually
from tests.support.receivers import Reply

PRIVATE = "DE89370400440532013000"


def formatted(caplog):
    return [json.loads(JSONFormatter().format(record)) for record in caplog.records]


def test_a_crash_is_logged_with_its_run_and_place_but_not_its_text(database, caplog, monkeypatch):
    monkeypatch.setattr(Transform, "run", lambda self, frame: int(frame.scope["upload"]["payload"]))
    crashed = run(define(compute("value", 1)), PRIVATE)
    assert failure(crashed)[0] == "internal_error"
    [line] = [each for each in formatted(caplog) if each["level"] == "error"]
    assert (line["run"], line["exception"]) == (crashed["id"], "ValueError")
    assert "test_logs.py" in line["traceback"][-1] and PRIVATE not in str(line)


def test_what_the_database_quotes_is_left_out(database, caplog):
    try:
        query("SELECT %s::int", [PRIVATE])
    except DatabaseError as error:
        assert PRIVATE in str(error)
        logging.getLogger("loops").warning("It failed: %s", error, exc_info=error)
    [line] = formatted(caplog)
    assert line["message"] == "It failed: DataError from InvalidTextRepresentation" and PRIVATE not in str(line)


def test_a_server_logs_json_lines_without_keys_secrets_or_contents(processes, receiver):
    environment = {"LINELOOP_SECRET_TOKEN": "hunter2hunter2", "LINELOOP_ALLOW_NETWORKS": "127.0.0.1/32"}
    server, api = processes.serve(**environment)
    receiver.replies = [Reply(500, PRIVATE.encode())]
    secret = {"token": "{{ secrets.TOKEN }}", "iban": "{{ upload.payload }}"}
    api.publish(define(node("call", "http", url=receiver.url, query=secret, headers=secret, retries=0)))
    runs = [api.upload(PRIVATE, query).json["id"] for query in ("wait=true", "")]
    eventually(lambda: api.get(f"runs/{runs[1]}")["status"] == "failed")
    assert "hunter2hunter2" in receiver.requests[0].path

    # A client whose body is longer than it said: the rest looks like a request that the web server cannot parse.
    for garbled in (f"Authorization Bearer {api.key}", f"GET / HTTP/1.1\r\n{PRIVATE}", f'{{"iban":"{PRIVATE}"}}'):
        with socket.create_connection(("127.0.0.1", urlsplit(api.url).port)) as line:
            line.sendall(f"{garbled}\r\n\r\n".encode())
            assert b" 400 " in line.recv(100)
    assert httpx.head(f"{api.url}/healthz", trust_env=False).status_code == 200
    assert httpx.get(f"{api.url}/healthz", headers={"Host": "other.example"}, trust_env=False).status_code == 400
    server.terminate()
    server.wait(60)

    logged, for_people = processes.output(server), ("Lineloop is at", "Nobody can log in", "Stopping")
    lines = [json.loads(line) for line in logged.splitlines() if line and not line.startswith(for_people)]
    assert {each.get("run") for each in lines} >= set(runs)
    assert [each for each in (api.key, "hunter2", PRIVATE, "HEAD", "other.example") if each in logged] == []
