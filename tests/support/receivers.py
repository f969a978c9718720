"""Other systems, as servers on loopback."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from stores.values.codec import decode, encode


class Received(NamedTuple):
    method: str
    path: str
    headers: Any
    content: bytes

    @property
    def json(self):
        return decode(self.content)


class Reply(NamedTuple):
    status: int = 200
    # Anything but bytes is sent as JSON.
    body: Any = b""
    headers: dict = {}


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(request := Received(self.command, self.path, self.headers, content))
        with suppress(ConnectionError):
            if reply := self.server.reply(request, self.wfile):
                self.send(reply)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = answer

    def send(self, reply):
        is_json = not isinstance(reply.body, bytes)
        content = encode(reply.body) if is_json else reply.body
        self.send_response(reply.status)
        usual = {"Content-Length": len(content), "Content-Type": "application/json" if is_json else "text/plain"}
        for name, value in (usual | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class Receiver(ThreadingHTTPServer):
    """Gives its `replies` in turn, and the last one from then on. A function is given the request and the socket."""

    request_queue_size = 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.requests, self.replies = [], [Reply()]
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def reply(self, request, socket):
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        return reply(request, socket) if callable(reply) else reply

    def hold(self, request, socket):
        """A reply that waits until the test releases it."""
        self.released.wait()
        return Reply()

    def __exit__(self, *error):
        self.released.set()
        self.shutdown()
        self.server_close()
