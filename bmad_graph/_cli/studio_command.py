"""`studio`: opening a run in LangGraph Studio."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from bmad_graph._cli import options
from bmad_graph._cli.output import print_json
from bmad_graph._errors import InputError

if TYPE_CHECKING:
    import httpx

    from bmad_graph._workflow.model import Workflow

_PAGE = "https://smith.langchain.com/studio/thread"


def studio(
    session_id: options.SessionId,
    port: Annotated[int, Option("--port", metavar="N", min=1, max=65535, help="That of `langgraph dev`.")] = 2024,
    project: options.Project = None,
    as_json: options.AsJson = False,
) -> None:
    """Open a run in the LangGraph Studio server of this machine."""
    import httpx

    from bmad_graph._runs.checkpoints import thread_config
    from bmad_graph._store.run_store import RunStore

    store, server = RunStore(options.project_folder(project), session_id), f"http://127.0.0.1:{port}"
    if (record := store.load()).embedded:
        raise InputError("embedded_run", f"Studio or another graph began run {session_id}. Its thread is there.")
    thread = thread_config(session_id, record.position)["configurable"]["thread_id"]
    try:
        with httpx.Client(base_url=server, timeout=30, trust_env=False) as client:
            graph, assistant = _assistant(client, store.workflows()[record.position])
            metadata = {"graph_id": graph, "assistant_id": assistant, "session_id": session_id}
            body = {"thread_id": thread, "metadata": metadata, "if_exists": "do_nothing"}
            client.post("/threads", json=body).raise_for_status()
            is_shared = bool(client.get(f"/threads/{thread}/state").raise_for_status().json()["values"])
    except (httpx.HTTPError, ValueError) as error:
        advice = "Start `langgraph dev` in the project, or pass its --port."
        raise InputError(
            "no_studio", f"No Studio server answers at {server} ({type(error).__name__}). {advice}"
        ) from error
    if not is_shared:
        raise InputError(
            "no_studio",
            f"The server at {server} can't see this run. Start it in this project, "
            "with the `checkpointer` of bmad-graph's langgraph.json.",
        )
    url = f"{_PAGE}?{httpx.QueryParams(baseUrl=server, assistantId=assistant, threadId=thread)}"
    print_json({"thread_id": thread, "graph_id": graph, "url": url}) if as_json else print(url)


def _assistant(client: "httpx.Client", workflow: "Workflow") -> tuple[str, str]:
    """A graph that lacks one of the run's steps would end the run there without a word."""
    from bmad_graph._engine.graph import step_nodes
    from bmad_graph._pack.inventory import short_name

    for found in client.post("/assistants/search", json={"limit": 1000}).raise_for_status().json():
        if short_name(found["graph_id"]) == short_name(workflow.name):
            drawing = client.get(f"/assistants/{found['assistant_id']}/graph").raise_for_status().json()
            if not {node["id"] for node in drawing["nodes"]} >= set(step_nodes(workflow).values()):
                raise InputError("no_studio", f"Studio's {workflow.name} has other steps than this run. Use `resume`.")
            return found["graph_id"], found["assistant_id"]
    raise InputError("no_studio", f"Studio serves no graph named {workflow.name}. Add it to langgraph.json.")
