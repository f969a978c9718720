"""Network connections that reach only allowed addresses, and end at one deadline however slowly data arrives."""

import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpcore
from django.conf import settings

from loops.outbound.addresses import is_allowed
from loops.outbound.failures import CallFailed

_WRITE_BYTES = 16 * 1024
# Names are resolved in threads, because the system's resolver has no timeout parameter.
_resolvers = ThreadPoolExecutor(32, "resolve")


class GuardedNetwork(httpcore.NetworkBackend):
    """The httpcore backend for a single request. `has_written` says whether any of the request may have been sent."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self.has_written = False

    def seconds_left(self) -> float:
        """Return the time until the deadline, or raise TimeoutError if it has passed."""
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def connect_tcp(self, host: str, port: int, *options: Any, **more: Any) -> httpcore.NetworkStream:
        """Connect to the same address that was checked, so that a name cannot resolve to another in between."""
        found = _resolvers.submit(socket.getaddrinfo, host, port, type=socket.SOCK_STREAM).result(self.seconds_left())
        addresses = list(dict.fromkeys(str(info[4][0]) for info in found))
        allowed = [address for address in addresses if is_allowed(address, settings.LINELOOP_ALLOW_NETWORKS)]
        if not allowed:
            where = host if host == addresses[0] else f"{host} ({addresses[0]})"
            message = f"{where} is not a public address. To call it, list its network in LINELOOP_ALLOW_NETWORKS."
            raise CallFailed("address_not_allowed", message)
        while True:
            # Use only half of the remaining time, so that an unresponsive address leaves some for the others.
            timeout = self.seconds_left() / min(len(allowed), 2)
            try:
                return _Stream(httpcore.SyncBackend().connect_tcp(allowed.pop(0), port, timeout), self)
            except (httpcore.ConnectError, httpcore.ConnectTimeout):
                if not allowed:
                    raise


class _Stream(httpcore.NetworkStream):
    """A stream whose operations all time out at the request's deadline."""

    def __init__(self, stream: httpcore.NetworkStream, network: GuardedNetwork) -> None:
        self._stream, self._network = stream, network

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._stream.read(max_bytes, self._network.seconds_left())

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._network.has_written = True
        for start in range(0, len(buffer), _WRITE_BYTES):
            self._stream.write(buffer[start : start + _WRITE_BYTES], self._network.seconds_left())

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        self._stream = self._stream.start_tls(ssl_context, server_hostname, self._network.seconds_left())
        return self

    def close(self) -> None:
        self._stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)
