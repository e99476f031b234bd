"""A real HTTP server on loopback that remembers what it was asked."""

import itertools
import select
import socket
import ssl
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme


@dataclass
class Hit:
    path: str
    headers: Message
    at: float
    body: bytes = b""
    connection: object = None


@dataclass
class Reply:
    body: object = b"<html><body>page</body></html>"
    """Text, bytes, or a function that yields chunks."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    after: float = 0


def redirect(to, status=302):
    return Reply(b"", status, {"Location": to})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site = self.server
        # Like most sites, it ignores a parameter that it does not know.
        path = self.requestline.split()[1].partition("?robots-plus-control=")[0]
        hit = Hit(path, self.headers, time.monotonic(), connection=self.connection)
        site.hits.append(hit)
        hit.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        replies = site.routes.get(hit.path) or [site.default]
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        reply = reply(hit) if callable(reply) else reply
        site.closing.wait(reply.after)
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        kind = "text/plain" if hit.path.endswith(".txt") else "text/html"
        headers = {"Content-Type": kind, **reply.headers}
        if self.close_connection:  # unless told, a client may reuse it before it is closed
            headers.setdefault("Connection", "close")
        self.close_connection |= callable(body) or "Content-Length" in headers
        if not callable(body):
            headers.setdefault("Content-Length", len(body))
        self.send_response(reply.status)
        for name, values in headers.items():
            for value in values if isinstance(values, list) else [values]:
                self.send_header(name, value)
        self.end_headers()
        for chunk in body() if callable(body) else [body]:
            self.wfile.write(chunk)

    do_POST = do_GET

    def do_CONNECT(self):
        """As a proxy. The site's `default` gives the status for each tunnel."""
        status, self.close_connection = self.server.default(self.path), True
        self.send_response(status)
        self.end_headers()
        host, _, port = self.path.partition(":")
        assert host.startswith("127.")
        if status == 200:
            with socket.create_connection((host, int(port))) as far:
                ends = {far: self.connection, self.connection: far}
                while data := (ready := select.select(ends, [], [])[0][0]).recv(65536):
                    ends[ready].sendall(data)

    def log_message(self, *args):
        pass


class Site(ThreadingHTTPServer):
    request_queue_size = 128
    scheme = "http"

    def __init__(self, host, *, listens=True):
        super().__init__((host, 0), Handler, bind_and_activate=False)
        self.socket.bind(self.server_address)  # `server_bind` would look the address up in DNS
        self.host, self.port = self.socket.getsockname()
        self.hits = []
        self.routes = {"/robots.txt": [Reply(b"", 404)]}
        self.default = Reply()
        self.closing = threading.Event()
        if listens:
            self.listen()

    def listen(self):
        """Until then, connections are refused."""
        self.server_activate()
        threading.Thread(target=self._serve, daemon=True).start()

    def listen_with_tls(self):
        """In place of `listen`, with a certificate that nobody trusts."""
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        trustme.CA().issue_cert(self.host).configure_cert(tls)
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.scheme = "https"
        self.listen()
        return self

    def route(self, path, *replies):
        """Each reply in turn; the last one stays."""
        self.routes[path] = list(replies)
        return self

    def robots(self, body, **options):
        return self.route("/robots.txt", Reply(body, **options))

    def delay(self, seconds):
        return self.robots(f"User-agent: *\nCrawl-delay: {seconds}\nDisallow: /private")

    def url(self, path="/"):
        return f"{self.scheme}://{self.host}:{self.port}{path}"

    def urls(self, *paths):
        return [self.url(path) for path in paths]

    def numbered(self, count, prefix="/page"):
        return [self.url(f"{prefix}/{number}") for number in range(count)]

    @property
    def paths(self):
        return [hit.path for hit in self.hits]

    @property
    def page_hits(self):
        return [hit for hit in self.hits if hit.path != "/robots.txt"]

    @property
    def pages(self):
        return [hit.path for hit in self.page_hits]

    @property
    def fetches(self):
        return self.paths.count("/robots.txt")

    @property
    def gaps(self):
        return gaps(self.page_hits)

    def wait_for_pages(self, count):
        wait_until(lambda: len(self.pages) >= count)

    def close(self):
        self.closing.set()
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], OSError):  # a crawler may hang up
            super().handle_error(request, client_address)

    def _serve(self):
        with suppress(OSError):
            while True:
                self.process_request(*self.get_request())


def gaps(hits):
    return [later - earlier for earlier, later in itertools.pairwise(sorted(h.at for h in hits))]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
