import http.cookiejar
import urllib.error
import urllib.parse
import urllib.request
from datetime import timedelta

from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.db.models import F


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
