"""The HTTP server under the stand-ins for Databricks, GitHub and Jira."""

import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    body: bytes
    headers: dict

    @property
    def json(self):
        return json.loads(self.body or b"{}")


@dataclass
class Response:
    """A handler may also return a dict, which is sent as JSON with status 200."""

    body: bytes | dict = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


class LoopbackServer:
    """A subclass turns each request into a response in `_receive`, and lists it in `requests`."""

    seconds_ahead = 0
    """How far the clock in its `Date` headers is ahead of ours."""

    @property
    def address(self):
        return f"http://127.0.0.1:{self._server.server_port}"

    def asked(self, pattern, method=None):
        return [r for r in self.requests if re.search(pattern, r.path) and method in (None, r.method)]

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        address, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length") or 0))
        query = dict(parse_qsl(address.query))
        answer = self.server.owner._receive(
            Request(self.command, unquote(address.path), query, body, dict(self.headers))
        )
        response = answer if isinstance(answer, Response) else Response(answer)
        is_json = isinstance(response.body, dict)
        data = json.dumps(response.body).encode() if is_json else response.body
        headers = {"Content-Type": "application/json" if is_json else "application/octet-stream"}
        with suppress(ConnectionError):
            self.send_response(response.status)
            for name, value in (headers | {"Content-Length": len(data)} | response.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else data)

    do_GET = do_POST = do_PUT = do_HEAD = do_DELETE = _serve

    def date_time_string(self, timestamp=None):
        return formatdate(time.time() + self.server.owner.seconds_ahead, usegmt=True)

    def log_message(self, *_):
        pass
