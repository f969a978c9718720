"""Sends one HTTP request, within limits of time and size. It follows no redirects, and uses no proxy."""

import ssl
import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import cache
from math import ceil
from typing import Any

import httpcore
import httpx
from django.utils import timezone

from common.values.arithmetic import Number
from common.values.codec import BadJSON, parse, shorten
from common.values.limits import MAX_VALUE_BYTES, MEGABYTE
from loops.outbound.certificates import tls_context
from loops.outbound.connections import GuardedNetwork
from loops.outbound.decompression import decompress
from loops.outbound.failures import CallFailed
from loops.outbound.requests import Request

_MAX_RETRY_AFTER = 24 * 3600
_tls_context = cache(tls_context)


@dataclass(repr=False)
class Answer:
    """An HTTP response. The request's secrets are masked in what its methods return."""

    request: Request
    status: int
    headers: httpx.Headers
    content: bytes

    def body(self) -> Any:
        """Return JSON as its value, other content as text, and an empty body as None.

        Raises BadJSON if the body is labelled as JSON but is not valid.
        """
        if not self.content.strip():
            return None
        media_type = self.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        if media_type.endswith(("/json", "+json")):
            return self.request.secrets.mask(parse(self.content).value)
        # Many servers mislabel their JSON. A bare 007 or 19.90 that is labelled as text stays text.
        if not media_type or self.content.lstrip().startswith((b"{", b"[")):
            with suppress(BadJSON):
                return self.request.secrets.mask(parse(self.content).value)
        return self.text()

    def text(self) -> str:
        """Decode the body in the charset of its Content-Type."""
        content_type = [(name, value) for name, value in self.headers.raw if name.lower() == b"content-type"]
        text = httpx.Response(self.status, headers=content_type, content=self.content).text
        return self.request.secrets.mask(text.replace("\0", "\ufffd"))

    def header(self, name: str) -> str | None:
        """Return a header's value, or None if the response lacks it."""
        return self.request.secrets.mask(self.headers.get(name))

    def failure(self) -> CallFailed | None:
        """Return the error for this response, or None if its status is 2xx."""
        if 200 <= self.status < 300:
            return None
        detail = "Redirects are not followed." if 300 <= self.status < 400 else " ".join(self.text()[:1000].split())
        return CallFailed(
            "http_error",
            f"{self.request.label} was answered with {self.status}. {shorten(detail, 300)}".strip(),
            is_transient=self.status in (408, 429) or self.status >= 500,
            was_sent=True,
            retry_after=parse_retry_after(self.headers.get("Retry-After", "")),
        )


def parse_retry_after(retry_after: str) -> int:
    """Convert a Retry-After header, a number or a date, to seconds: at most a day, and 0 if it is invalid."""
    try:
        if retry_after.isdecimal():
            seconds = int(retry_after)
        else:
            moment = parsedate_to_datetime(retry_after)
            seconds = ceil((moment.replace(tzinfo=moment.tzinfo or UTC) - timezone.now()).total_seconds())
    except (ValueError, OverflowError):
        return 0
    return max(0, min(seconds, _MAX_RETRY_AFTER))


def send(request: Request, seconds: Number | float, enough_bytes: int | None = None) -> Answer:
    """Send a request and return the response. Raise CallFailed if none arrives within `seconds`.

    With `enough_bytes`, only that much of the body is read.
    """
    network = GuardedNetwork(float(seconds))
    try:
        return _exchange(request, network, enough_bytes)
    except (TimeoutError, httpcore.TimeoutException):
        code, cause, is_transient = "timeout", f"got no complete answer within {seconds} s", True
    except (OSError, httpcore.NetworkError, httpcore.ProtocolError, zlib.error) as error:
        code, cause = "http_error", f"failed: {shorten(request.secrets.mask(str(error)), 300).removesuffix('.')}"
        is_transient = not any(isinstance(reason, ssl.SSLCertVerificationError) for reason in error.args)
    raise CallFailed(code, f"{request.label} {cause}.", is_transient=is_transient, was_sent=network.has_written)


def _exchange(request: Request, network: GuardedNetwork, enough_bytes: int | None) -> Answer:
    url = request.url
    # httpx adds Content-Length. It would add Host too, but fails on an xn-- name that it cannot decode.
    given = [(b"Host", url.netloc), *request.headers.raw]
    headers = httpx.Request(request.method, url, headers=given, content=request.content).headers.raw
    target = httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path)
    with (
        httpcore.ConnectionPool(_tls_context(), network_backend=network) as pool,
        pool.stream(request.method, target, headers=headers, content=request.content) as response,
    ):
        answer, content = Answer(request, response.status, httpx.Headers(response.headers), b""), bytearray()
        # With `enough_bytes` the caller needs only the status, so an error while reading the body does not matter.
        with suppress(*([Exception] if enough_bytes else [])):
            for chunk in decompress(response.iter_stream(), answer.headers.get("Content-Encoding", "")):
                content += chunk
                if enough_bytes and len(content) >= enough_bytes:
                    break
                if len(content) > MAX_VALUE_BYTES:
                    message = f"The answer to {request.label} is larger than {MAX_VALUE_BYTES // MEGABYTE} MB."
                    raise CallFailed("http_error", message, was_sent=True)
        answer.content = bytes(content[:enough_bytes])
        return answer
