"""Clients for the REST API: one through Django in this process, one over HTTP."""

import http.client
import urllib.error
import urllib.request
import uuid
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from django.test import Client

from common.values.codec import decode, encode
from lineloop.accounts.keys import issue
from lineloop.accounts.roles import user_in_role
from lineloop.models import ApiKey


class Answer(NamedTuple):
    status: int
    content: bytes
    headers: Any

    @property
    def json(self):
        return decode(self.content)

    @property
    def refusal(self):
        return self.status, self.json["errors"][0]["code"]


class Api:
    def __init__(self, key, url=None):
        self.key, self.url = key, url

    @classmethod
    def in_role(cls, role, url=None, **key):
        return cls(issue(ApiKey(user=user_in_role(f"{role}-{uuid.uuid4().hex[:6]}", role), **key)), url)

    def request(self, method, path, body=b"", headers=None):
        """`path` is under /api/v1 unless it starts with a slash. A body that is not bytes is sent as JSON."""
        path = path if path.startswith(("/", "http")) else f"/api/v1/{path}"
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self.key}", **(headers or {})}
        content = body if isinstance(body, bytes) else encode(body)
        if self.url is None:
            response = Client().generic(method, path, content, headers.pop("Content-Type"), headers=headers)
            return Answer(response.status_code, response.getvalue(), response.headers)
        request = urllib.request.Request(self.url + path, content or None, headers, method=method)
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return Answer(response.status, response.read(), response.headers)

    @contextmanager
    def send_only(self, method, path, body):
        """Sends a request over HTTP, and waits for no answer."""
        with closing(http.client.HTTPConnection(self.url.removeprefix("http://"))) as line:
            line.request(method, f"/api/v1/{path}", encode(body), {"Authorization": f"Bearer {self.key}"})
            yield

    def get(self, path):
        answer = self.request("GET", path)
        assert answer.status == 200, answer
        return answer.json

    def post(self, path, body=b"", headers=None):
        return self.request("POST", path, body, headers)

    def publish(self, definition):
        answer = self.request("PUT", f"pipelines/{definition['slug']}", definition)
        assert answer.status in (200, 201), answer
        return answer.json

    def upload(self, document, query="wait=true", slug="test", headers=None):
        return self.post(f"pipelines/{slug}/documents?{query}", document, headers)
