"""GitHub's contents API on loopback. It follows the documentation, and was not compared with GitHub."""

import re
import threading
from collections import deque
from contextlib import suppress
from http.server import ThreadingHTTPServer

from support.databricks_server import Response, _Handler

GITHUB_TOKEN = "dummy-github-token-41b9"


class GitHubServer:
    def __init__(self):
        self.files = {}
        """Contents by OWNER/REPOSITORY/PATH. All are private."""
        self.requests = []
        self.faults = deque()

    @property
    def address(self):
        return f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.answer = self._answer
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, request):
        self.requests.append(request)
        with suppress(IndexError):
            return self.faults.popleft()
        token = request.headers.get("Authorization")
        if token not in (None, f"Bearer {GITHUB_TOKEN}"):
            return Response({"message": "Bad credentials"}, 401)
        content = self.files.get(re.sub("^/repos/([^/]+/[^/]+)/contents", r"\1", request.path))
        if content is None or token is None:
            return Response({"message": "Not Found"}, 404)
        if "raw" not in request.headers["Accept"]:
            return {"type": "file", "encoding": "base64"}
        return Response(content.encode() if isinstance(content, str) else content)
