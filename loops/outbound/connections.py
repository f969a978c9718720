"""Connections that reach only allowed addresses, and end at one deadline however slowly the bytes trickle."""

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
# The system's resolver takes no time-out.
_resolvers = ThreadPoolExecutor(32, "resolve")


class GuardedNetwork(httpcore.NetworkBackend):
    """For one request."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self.has_written = False

    def seconds_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def connect_tcp(self, host: str, port: int, *options: Any, **more: Any) -> httpcore.NetworkStream:
        """Connects to the very address that was checked, so a name cannot resolve to another in between."""
        found = _resolvers.submit(socket.getaddrinfo, host, port, type=socket.SOCK_STREAM).result(self.seconds_left())
        addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
        allowed = [address for address in addresses if is_allowed(address, settings.LINELOOP_ALLOW_NETWORKS)]
        if not allowed:
            where = host if host == addresses[0] else f"{host} ({addresses[0]})"
            message = f"{where} is no public address. To call it, list its network in LINELOOP_ALLOW_NETWORKS."
            raise CallFailed("address_not_allowed", message)
        while True:
            # An address that does not answer leaves time for the others.
            share = self.seconds_left() / min(len(allowed), 2)
            try:
                return _Stream(httpcore.SyncBackend().connect_tcp(allowed.pop(0), port, share), self)
            except (httpcore.ConnectError, httpcore.ConnectTimeout):
                if not allowed:
                    raise


class _Stream(httpcore.NetworkStream):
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
