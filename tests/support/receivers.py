"""Other systems, as servers on loopback."""

import email.policy
import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from aiosmtpd.controller import Controller

from common.values.codec import decode, encode


def self_signed(folder, name):
    """Make a certificate for a name such as `DNS:erp.test`. Return its file, and a server's TLS context."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    options = [f"subjectAltName={name}", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *options], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return certificate, tls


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
    """Gives its `replies` in turn, and the last one from then on. A function gets the request and the socket."""

    request_queue_size = 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.requests, self.replies = [], [Reply()]
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def reply(self, request, connection):
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        return reply(request, connection) if callable(reply) else reply

    def hold(self, request, connection):
        """A reply that waits until the test releases it."""
        self.released.wait()
        return Reply()

    def __exit__(self, *error):
        self.released.set()
        self.shutdown()
        self.server_close()


class Mailbox(Controller):
    """Keeps `messages` and their `envelopes`. It answers a recipient in `refusals` with that reply."""

    def __init__(self, **options):
        self.listener = socket.create_server(("127.0.0.1", 0))
        super().__init__(self, *self.listener.getsockname(), server_hostname="mail.test", ready_timeout=60, **options)
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.messages, self.envelopes, self.refusals = [], [], {}

    def _create_server(self):
        # Its own way needs a port that is known beforehand, and so might be taken.
        return self.loop.create_server(self._factory_invoker, sock=self.listener, ssl=self.ssl_context)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope.rcpt_tos)
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
