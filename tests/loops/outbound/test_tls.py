import shutil
import subprocess
from ipaddress import ip_network

import certifi
import pytest
from aiosmtpd.smtp import AuthResult

from lineloop.config.outbound import mail_settings
from loops.models import Delivery
from loops.outbound import client
from loops.outbound.certificates import tls_context
from loops.outbound.delivering import resend
from tests.loops.outbound.test_guard import call, resolve_names
from tests.support.pipelines import define, node, run, work_off
from tests.support.receivers import Mailbox, Receiver, self_signed


@pytest.fixture
def trust(tmp_path, monkeypatch, settings):
    """Gives the system an empty certificate store. Call it to add a certificate."""
    store = tmp_path / "store"
    store.mkdir()
    monkeypatch.setenv("SSL_CERT_FILE", str(store / "none"))
    monkeypatch.setenv("SSL_CERT_DIR", str(store))
    monkeypatch.setattr(client, "_tls_context", tls_context)
    settings.LINELOOP_ALLOW_NETWORKS = [ip_network("127.0.0.1/32")]

    def add(certificate):
        shutil.copy(certificate, store)
        subprocess.run(["openssl", "rehash", store], check=True)

    return add


def test_https_needs_a_certificate_that_the_system_trusts(database, trust, tmp_path):
    certificate, tls = self_signed(tmp_path, "IP:127.0.0.1")
    with Receiver(tls) as receiver:
        both = define(node("ask", "http", url=receiver.url), node("tell", "callback", url=receiver.url))
        assert "certificate verify failed" in run(both)["error"]["message"]
        trust(certificate)
        assert run(both)["status"] == "completed"
        work_off()
    assert [request.method for request in receiver.requests] == ["GET", "POST"]


def test_a_certificate_must_match_the_name(database, trust, tmp_path, monkeypatch):
    certificate, tls = self_signed(tmp_path, "DNS:erp.test")
    trust(certificate)
    with Receiver(tls) as receiver:
        assert "mismatch" in call(receiver.url)["error"]["message"]
        resolve_names(monkeypatch, lambda: "127.0.0.1")
        assert call(f"https://erp.test:{receiver.server_port}")["status"] == "completed"
    assert len(receiver.requests) == 1


def test_certifi_is_trusted_only_where_the_system_has_no_certificates(trust, tmp_path, monkeypatch):
    certificate, _ = self_signed(tmp_path, "DNS:erp.test")
    monkeypatch.setattr(certifi, "where", lambda: str(certificate))
    assert len(tls_context().get_ca_certs()) == 1
    trust(certificate)
    # Those in a folder are loaded only when they are needed.
    assert tls_context().get_ca_certs() == []


# aiosmtpd uses a field that it has deprecated.
@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize(
    ("scheme", "option"), [("smtps", "ssl_context"), ("smtp+ssl", "ssl_context"), ("smtp+tls", "tls_context")]
)
def test_mail_and_its_password_go_only_to_a_server_that_the_system_trusts(
    database, trust, tmp_path, settings, scheme, option
):
    logins = []

    def log_in(server, session, envelope, mechanism, login):
        logins.append(tuple(login))
        return AuthResult(success=True)

    certificate, tls = self_signed(tmp_path, "IP:127.0.0.1")
    with Mailbox(**{option: tls}, authenticator=log_in, auth_require_tls=option == "tls_context") as mailbox:
        settings.EMAIL_URL = f"{scheme}://me:p%40ss@127.0.0.1:{mailbox.port}"
        for name, value in mail_settings(settings.EMAIL_URL).items():
            setattr(settings, name, value)
        run(define(node("mail", "email", to="ap@books.test")))
        work_off()
        assert "certificate verify failed" in Delivery.objects.get(status="pending").last_error
        trust(certificate)
        resend(Delivery.objects.get())
        work_off()
    assert (logins, mailbox.envelopes) == ([(b"me", b"p@ss")], [["ap@books.test"]])


@pytest.mark.parametrize(
    ("given", "port", "starttls"), [("", 465, False), (":465", 465, False), (":587", 587, True), (":25", 25, True)]
)
def test_smtps_begins_with_tls_except_on_the_ports_of_starttls(given, port, starttls):
    found = mail_settings(f"smtps://mail.test{given}")
    assert (found["EMAIL_PORT"], found["EMAIL_USE_TLS"], found["EMAIL_USE_SSL"]) == (port, starttls, not starttls)
