"""GitHub's contents API on loopback. It follows the documentation, and was not compared with GitHub."""

import re
from collections import deque
from contextlib import suppress

from support.loopback import LoopbackServer, Response

GITHUB_TOKEN = "dummy-github-token-41b9"


class GitHubServer(LoopbackServer):
    def __init__(self):
        self.files = {}
        """Contents by OWNER/REPOSITORY/PATH. All are private."""
        self.requests = []
        self.faults = deque()

    def _receive(self, request):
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
