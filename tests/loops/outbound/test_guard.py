import socket
from datetime import timedelta
from email.utils import format_datetime

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone

from lineloop.config.outbound import allowed_networks
from loops.outbound import client
from loops.outbound.addresses import is_allowed
from tests.support.pipelines import define, failure, node, run

# These addresses are only classified. Nothing connects to them.
NOT_PUBLIC = """
    127.0.0.1 127.8.9.1 0.0.0.0 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.100 198.18.0.1
    224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fc00::1 fec0::1 ff02::1 ::ffff:127.0.0.1
    ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: 2001::1
"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_an_address_that_is_not_public_is_not_allowed(address):
    assert not is_allowed(address, [])


@pytest.mark.parametrize("address", ["11.0.0.1", "172.32.0.1", "2a00::1", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1"])
def test_a_public_address_is_allowed(address):
    assert is_allowed(address, [])


def test_a_listed_network_is_allowed_and_its_neighbour_is_not(monkeypatch):
    monkeypatch.setenv("LINELOOP_ALLOW_NETWORKS", "10.1.0.0/16, fd00::/8,192.168.0.7")
    listed = allowed_networks()
    addresses = ["10.1.2.3", "::ffff:10.1.2.3", "fd00::1", "192.168.0.7", "10.2.0.1", "192.168.0.8"]
    assert [is_allowed(address, listed) for address in addresses] == [True] * 4 + [False] * 2


@pytest.mark.parametrize("listed", ["intranet", "10.1.2.3/8"])
def test_a_mistyped_network_stops_the_start(listed, monkeypatch):
    monkeypatch.setenv("LINELOOP_ALLOW_NETWORKS", listed)
    with pytest.raises(ImproperlyConfigured, match="LINELOOP_ALLOW_NETWORKS"):
        allowed_networks()


def call(url):
    return run(define(node("ask", "http", url=url)))


def resolve_names(monkeypatch, resolve):
    """Names under .test never reach the machine's resolver."""
    real = socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *a, **k: real(resolve() if host.endswith(".test") else host, *a, **k)
    )


@pytest.mark.parametrize("host", ["127.0.0.1", "erp.test", "[::ffff:127.0.0.1]", "2130706433"])
def test_loopback_is_not_called_unless_listed_however_it_is_spelled(database, receiver, settings, monkeypatch, host):
    settings.LINELOOP_ALLOW_NETWORKS = []
    resolve_names(monkeypatch, lambda: "127.0.0.1")
    assert failure(call(f"http://{host}:{receiver.server_port}"))[0] == "address_not_allowed"
    assert receiver.requests == []


def test_a_name_is_resolved_once_and_stays_the_host(database, receiver, monkeypatch):
    resolve_names(monkeypatch, ["127.0.0.1"].pop)
    assert call(f"http://erp.test:{receiver.server_port}")["status"] == "completed"
    assert receiver.requests[0].headers["Host"] == f"erp.test:{receiver.server_port}"


@pytest.mark.parametrize(
    ("host", "encoded"), [("Straße.test", "xn--strae-oqa.test"), ("xn--ls8h.test", "xn--ls8h.test")]
)
def test_a_name_keeps_its_letters(database, receiver, monkeypatch, host, encoded):
    resolve_names(monkeypatch, lambda: "127.0.0.1")
    assert call(f"http://{host}:{receiver.server_port}")["status"] == "completed"
    assert receiver.requests[0].headers["Host"] == f"{encoded}:{receiver.server_port}"


def test_an_unknown_name_fails_with_its_cause(database, monkeypatch):
    def unknown():
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    resolve_names(monkeypatch, unknown)
    done = call("http://erp.test/a")
    assert failure(done)[0] == "http_error"
    assert "GET http://erp.test/a failed" in done["error"]["message"] and "not known" in done["error"]["message"]


def test_retry_after_is_seconds_or_a_date_and_at_most_a_day():
    assert 50 < client.parse_retry_after(format_datetime(timezone.now() + timedelta(minutes=1), usegmt=True)) <= 60
    asked = ["120", "9" * 30, "", "soon", "-5", "Mon, 01 Jan 2001 00:00:00 GMT"]
    assert list(map(client.parse_retry_after, asked)) == [120, 86_400, 0, 0, 0, 0]
