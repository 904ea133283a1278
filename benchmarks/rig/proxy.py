"""A proxy in front of an S3 server, which counts requests and can spoil them."""

import http.client
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Literal
from urllib.parse import unquote
from zlib import crc32

Verdict = Literal["pass", "error", "throttle", "expired", "cut request", "cut reply", "garble"]
_REFUSALS = {"error": (500, "InternalError"), "throttle": (503, "SlowDown")}
_REFUSALS["expired"] = 400, "ExpiredToken"


@dataclass
class Request:
    line: str
    """The method, then the path and query."""
    client_port: int
    access_key: str
    body_crc: int
    status: int = 0
    reply_bytes: int = 0


@dataclass
class Proxy:
    url: str = ""
    judge: Callable[[Request], Verdict] = lambda request: "pass"
    """It may take its time, which stalls the request."""
    requests: list[Request] = field(default_factory=list)


@contextmanager
def s3_proxy(upstream: str) -> Iterator[Proxy]:
    proxy = Proxy()

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def serve(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            key = self.headers.get("Authorization", "").partition("Credential=")[2].split("/")[0]
            line = f"{self.command} {unquote(self.path)}"
            proxy.requests.append(
                request := Request(line, self.client_address[1], key, crc32(body))
            )
            verdict = proxy.judge(request)
            if verdict == "cut request":
                self.cut()
                return
            if verdict in _REFUSALS:
                status, code = _REFUSALS[verdict]
                content = f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode()
                headers = [("Content-Length", str(len(content)))]
            else:
                status, headers, content = self.forward(body[::-1] if verdict == "garble" else body)
            request.status, request.reply_bytes = status, len(content)
            content *= self.command != "HEAD"
            if verdict != "cut reply" or content:
                self.send_response_only(status)
                for name, value in headers:
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(
                    content[: len(content) // 2] if verdict == "cut reply" else content
                )
            if verdict == "cut reply":
                self.cut()

        def forward(self, body: bytes) -> tuple[int, list[tuple[str, str]], bytes]:
            with closing(http.client.HTTPConnection(upstream.removeprefix("http://"))) as server:
                server.request(self.command, self.path, body, dict(self.headers))
                reply = server.getresponse()
                content = reply.read()
            own = ("connection", "transfer-encoding", "content-length")
            headers = [pair for pair in reply.getheaders() if pair[0].lower() not in own]
            length = reply.getheader("Content-Length", str(len(content)))
            return reply.status, [*headers, ("Content-Length", length)], content

        def cut(self) -> None:
            self.close_connection = True
            self.connection.shutdown(socket.SHUT_RDWR)

        def handle(self) -> None:
            with suppress(OSError):  # clients are killed on purpose
                super().handle()

        def log_message(self, format: str, *args: object) -> None:  # noqa: A002
            pass

        do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = serve

    ThreadingHTTPServer.request_queue_size = 128
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        proxy.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield proxy
        finally:
            server.shutdown()
