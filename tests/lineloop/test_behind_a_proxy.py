"""The documented settings for a TLS proxy. The requests are those that such a proxy passes on."""

import http.client
import re
from contextlib import closing
from http.cookies import SimpleCookie
from urllib.parse import urlencode

import pytest
from django.contrib.auth.models import User

from tests.support.pipelines import define, loop, write

NAME = "lineloop.example.com"
PUBLIC = {"LINELOOP_URL": f"https://{NAME}"}
PROXIED = {"Host": NAME, "X-Forwarded-Proto": "https"}


def send(api, path, headers, form=None):
    """Send one request, without following redirects."""
    with closing(http.client.HTTPConnection(api.url.removeprefix("http://"))) as line:
        typed = {"Content-Type": "application/x-www-form-urlencoded"}
        line.request("POST" if form else "GET", path, form and urlencode(form), headers | typed)
        response = line.getresponse()
        response.text = response.read().decode()
        response.cookies = SimpleCookie("; ".join(response.headers.get_all("Set-Cookie", [])))
        return response


def test_the_deployment_check_is_clean_with_an_https_address_only(processes):
    check = ("check", "--deploy", "--fail-level", "WARNING")
    clean = processes.call(*check, **PUBLIC)
    assert (clean.returncode, clean.stderr) == (0, "")
    assert "SESSION_COOKIE_SECURE" in processes.call(*check).stderr


def test_people_log_in_and_programs_get_links_over_https(processes, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.PBKDF2PasswordHasher"]
    User.objects.create_superuser("root", password="a long test password")
    _, api = processes.serve("--workers", 0, **PUBLIC)
    assert send(api, "/admin/", {"Host": NAME}).headers["Location"] == f"https://{NAME}/admin/"
    assert "LINELOOP_URL" in send(api, "/admin/", PROXIED | {"Host": "other.example.com"}).text

    form = send(api, "/admin/login/", PROXIED)
    token = re.search(r'csrfmiddlewaretoken" value="(\w+)', form.text)[1]
    browser = PROXIED | {"Origin": f"https://{NAME}", "Cookie": f"csrftoken={form.cookies['csrftoken'].value}"}
    login = {"username": "root", "password": "a long test password", "csrfmiddlewaretoken": token}
    entered = send(api, "/admin/login/", browser, login)
    assert entered.cookies["sessionid"]["secure"] and "max-age" in entered.headers["Strict-Transport-Security"]

    # These bypass the proxy, and are not redirected.
    api.publish(define(loop(), write()))
    assert api.upload([1, 2]).status == 200
    page = api.request("GET", "stores/main/entries?pageSize=1", headers=PROXIED).json
    assert page["next"].startswith(f"https://{NAME}/api/v1/")


@pytest.mark.parametrize("url", ["lineloop.example.com", "https://example.com/lineloop", "ftp://example.com"])
def test_an_address_that_cannot_work_stops_the_start(processes, url):
    done = processes.call("check", LINELOOP_URL=url)
    assert (done.returncode, "LINELOOP_URL is" in done.stderr) == (2, True)
