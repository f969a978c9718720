import http.cookiejar
import urllib.error
import urllib.parse
import urllib.request
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.db.models import F
from django.test import Client, override_settings

from tests.lineloop.test_settings import settings_for


def log_in(client, password, name="root"):
    return client.post("/admin/login/", {"username": name, "password": password}).status_code


def test_five_wrong_passwords_lock_that_name_out_for_a_while(database, client):
    for name in ("root", "other"):
        User.objects.create_superuser(name, password="right")
    assert [log_in(client, "wrong") for _ in range(5)] == [200, 200, 200, 200, 429]
    assert log_in(client, "right") == 429
    assert "wrong" not in AccessAttempt.objects.get().post_data
    assert log_in(client, "right", "other") == 302
    client.logout()
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=16))
    assert log_in(client, "right") == 302


def test_failed_logins_count_in_every_web_process(processes, client):
    _, api = processes.serve("--workers", 0)
    for _ in range(4):
        log_in(client, "wrong")
    cookies = http.cookiejar.CookieJar()
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(cookies))
    browser.open(f"{api.url}/admin/login/").close()
    form = {"username": "root", "password": "wrong", "csrfmiddlewaretoken": next(iter(cookies)).value}
    try:
        answer = browser.open(f"{api.url}/admin/login/", urllib.parse.urlencode(form).encode())
    except urllib.error.HTTPError as error:
        answer = error
    with answer:
        assert (answer.status, b"Too many failed logins" in answer.read()) == (429, True)


HTTPS, HTTP = "https://lineloop.example.com", "http://lineloop.example.com"


@pytest.mark.parametrize(
    ("url", "peer", "guesser", "owner", "is_locked_out"),
    [
        (HTTPS, "127.0.0.1", "203.0.113.1", "203.0.113.2", False),
        (HTTPS, "10.0.0.5", "203.0.113.1", "203.0.113.2", False),
        (HTTPS, "127.0.0.1", "::ffff:203.0.113.1", "::ffff:203.0.113.2", False),
        (HTTPS, "127.0.0.1", "2001:db8:0:1::1", "2001:db8:0:2::1", False),
        (HTTPS, "127.0.0.1", "2001:db8::1", "2001:db8::2", True),
        # Only the last address comes from the proxy.
        (HTTPS, "127.0.0.1", "198.51.100.1, 203.0.113.1", "198.51.100.2, 203.0.113.1", True),
        (HTTPS, "127.0.0.1", "unknown", "", True),
        # No proxy is in front, so the header is the client's own.
        (HTTP, "127.0.0.1", "203.0.113.1", "203.0.113.2", True),
        (HTTPS, "11.0.0.1", "203.0.113.1", "203.0.113.2", True),
    ],
)
def test_the_forwarded_address_counts_only_behind_the_proxy(database, url, peer, guesser, owner, is_locked_out):
    def browser(forwarded_for):
        return Client(REMOTE_ADDR=peer, headers={"X-Forwarded-For": forwarded_for, "X-Forwarded-Proto": "https"})

    User.objects.create_superuser("root", password="right")
    loaded = settings_for(LINELOOP_URL=url)
    with override_settings(**{name: loaded[name] for name in loaded if name.startswith(("AXES_", "SECURE_"))}):
        assert [log_in(browser(guesser), "wrong") for _ in range(5)][-1] == 429
        assert log_in(browser(guesser), "right") == 429
        assert log_in(browser(owner), "right") == (429 if is_locked_out else 302)
