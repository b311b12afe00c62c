"""A model that does every step properly, except where a test has queued other replies."""

from collections import defaultdict, deque

from support.model_server import Answer, ModelServer, call

ANALYST = "analyst"
REFUSED_KEY = Answer(status=401, error="API key not valid")


def write(content, filename="plan.md", **arguments):
    return call("write_planning_artifact", filename=filename, content=content, **arguments)


def finish(summary="Done.", **arguments):
    return call("finish_step", summary=summary, **arguments)


def discover(question):
    return call("discover_context", request=question)


def search(keyword):
    return call("metadata_keyword_search", keyword=keyword)


def speaker(request):
    """The step that a request belongs to, or ANALYST."""
    return ANALYST if "metadata_keyword_search" in request.tools else request.step


def diligent(request):
    """A reply that depends on the request alone, so that a resumed run writes the same document."""
    if speaker(request) == ANALYST:
        found = request.results("metadata_keyword_search")
        return Answer("Vendors are in main.erp.dim_vendor.") if found else Answer(search("vendor"))
    section = f"## Part {request.step}\n\nWritten in {request.step}."
    return Answer(write(section, request.document), finish()) if request.document else Answer(finish())


class ScriptedModel(ModelServer):
    def __init__(self):
        super().__init__(self._reply)
        self.otherwise = diligent
        self._queued = defaultdict(deque)

    def queue(self, step, *replies):
        """A reply is an Answer, or a function of the request. One that gives None leaves the answer to `otherwise`."""
        self._queued[step].extend(replies)

    def asked(self, step):
        return [request for request in self.requests if speaker(request) == step]

    @property
    def speakers(self):
        return [speaker(request) for request in self.requests]

    def _reply(self, request):
        queued = self._queued[speaker(request)]
        reply = queued.popleft() if queued else None
        return (reply(request) if callable(reply) else reply) or self.otherwise(request)
