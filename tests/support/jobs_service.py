"""One-time notebook runs for the loopback workspace, written from the API's documentation.

A notebook really runs, in this process, with `spark` as the test sets it.
"""

import base64
import posixpath
from types import SimpleNamespace

from support.databricks_server import failure

RUNS = "/api/2.2/jobs/runs"
USER = "planner@example.com"
TASK_OFFSET = 1000


class JobsService:
    def __init__(self, server):
        self.notebooks, self.folders, self.runs = {}, set(), []
        self.spark = None
        self.is_held = False
        """Runs do not end while it is set."""
        self.ending = None
        """A state to end in, in place of running the notebook."""
        self.after_submit = lambda: None
        server.route("GET", "/api/2.0/preview/scim/v2/Me", lambda _: {"userName": USER})
        server.route("POST", "/api/2.0/workspace/mkdirs", lambda request: self.folders.add(request.json["path"]) or {})
        server.route("POST", "/api/2.0/workspace/import", self._import)
        server.route("POST", "/api/2.0/workspace/delete", self._delete)
        server.route("POST", f"{RUNS}/submit", self._submit)
        server.route("GET", f"{RUNS}/get", self._get)
        server.route("GET", f"{RUNS}/get-output", self._output)
        server.route("POST", f"{RUNS}/cancel", self._cancel)

    def _import(self, request):
        path = request.json["path"]
        if posixpath.dirname(path) not in self.folders:
            return failure(404, "RESOURCE_DOES_NOT_EXIST", "The parent folder does not exist.")
        if path in self.notebooks and not request.json.get("overwrite"):
            return failure(400, "RESOURCE_ALREADY_EXISTS", f"{path} already exists.")
        self.notebooks[path] = base64.b64decode(request.json["content"]).decode()
        return {}

    def _delete(self, request):
        found = self.notebooks.pop(request.json["path"], None)
        return {} if found else failure(404, "RESOURCE_DOES_NOT_EXIST", "The path does not exist.")

    def _submit(self, request):
        token = request.json.get("idempotency_token", "")
        if len(token) > 64:
            return failure(400, "INVALID_PARAMETER_VALUE", "The idempotency token is too long.")
        run = next((run for run in self.runs if token and run.sent.get("idempotency_token") == token), None)
        if run is None:
            state = {"life_cycle_state": "PENDING"}
            self.runs.append(run := SimpleNamespace(id=len(self.runs) + 1, sent=request.json, state=state, output={}))
        self.after_submit()
        return {"run_id": run.id}

    def _get(self, request):
        run = self.runs[int(request.query["run_id"]) - 1]
        if run.state["life_cycle_state"] == "PENDING":
            run.state = {"life_cycle_state": "RUNNING"}
        elif run.state["life_cycle_state"] == "RUNNING" and not self.is_held:
            run.state = self.ending or self._execute(run)
        return {"run_id": run.id, "state": run.state, "tasks": [{"task_key": "code", "run_id": run.id + TASK_OFFSET}]}

    def _execute(self, run):
        notebook = SimpleNamespace(exit=lambda text: run.output.update(notebook_output={"result": text}))
        source = self.notebooks[run.sent["tasks"][0]["notebook_task"]["notebook_path"]]
        exec(source, {"spark": self.spark, "dbutils": SimpleNamespace(notebook=notebook)})
        return {"life_cycle_state": "TERMINATED", "result_state": "SUCCESS"}

    def _output(self, request):
        if (number := int(request.query["run_id"]) - TASK_OFFSET) < 1:
            return failure(400, "INVALID_PARAMETER_VALUE", "Ask for the output of each task's run.")
        return self.runs[number - 1].output

    def _cancel(self, request):
        self.runs[request.json["run_id"] - 1].state = {"life_cycle_state": "TERMINATED", "result_state": "CANCELED"}
        return {}
