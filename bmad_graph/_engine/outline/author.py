"""The tool calls that code makes in the model's place. They take the same way through the graph as a model's."""

import uuid
from typing import Any

from langchain_core.messages import AIMessage, ToolCall

from bmad_graph._documents.worksheet_brief import CARRIED_KEYS
from bmad_graph._engine.outline.worksheet import step_worksheet
from bmad_graph._engine.prompting import render
from bmad_graph._engine.run import Run

MAX_COLUMNS_SHOWN = 12


def outline_reply(run: Run) -> AIMessage:
    is_first = not run.state["steps_completed"]
    if is_first and not run.turn["messages"] and run.host.has_sources and run.host.settings.max_discovery_rounds:
        return _reply(_call("discover_context", request=run.brief.problem_statement))
    parts = [_opening(run)] if is_first else []
    worksheet = step_worksheet(
        run.step, run.variables, run.template if is_first else "", run.draft(run.setup["document"] or "") or ""
    )
    parts.append(render("outline-step", step=run.step, worksheet=worksheet))
    named = run.brief.model_dump() | run.brief.discovered_context.model_dump()
    carried = {key: named[key] for key in CARRIED_KEYS if named[key]}
    finish = _call("finish_step", summary=f"{len(worksheet.questions)} questions to answer.", frontmatter=carried)
    content = "\n\n".join(parts)
    return _reply(
        _call("write_planning_artifact", filename=run.setup["document"], content=content, mode="append"), finish
    )


def outline_lookups(question: str) -> AIMessage:
    return _reply(_call("metadata_keyword_search", keyword=question), _call("repo_filename_search", keyword=question))


def _opening(run: Run) -> str:
    surroundings, rounds = run.surroundings, run.evidence()
    found = {table["full_name"]: table for each in rounds for table in each["tables"]}
    named = {table["full_name"]: table for table in surroundings["tables"]}
    files = [path for each in rounds for path in each["files"]]
    return render(
        "outline",
        workflow=run.workflow,
        brief=run.brief,
        own_path=run.host.portable(run.folder.directory / (run.setup["document"] or "")),
        date=run.variables["date"],
        searched=run.host.has_sources,
        tables=[_table(table, name in named) for name, table in (named | found).items()],
        files={path: path in surroundings["files"] for path in (*surroundings["files"], *files)},
        unknown_names=surroundings["unknown"],
        inputs=[each["path"] for each in run.setup["inputs"]],
    )


def _table(table: dict[str, Any], is_named: bool) -> dict[str, Any]:
    names = [column["name"] for column in table["columns"]]
    kept = sorted(names, key=lambda name: name not in table.get("matching", ()))[:MAX_COLUMNS_SHOWN]
    columns = [name for name in names if name in kept]
    return {**table, "is_named": is_named, "columns": columns, "more": len(names) - len(columns)}


def _call(tool: str, /, **arguments: Any) -> ToolCall:
    return ToolCall(name=tool, args=arguments, id=uuid.uuid4().hex[:8])


def _reply(*calls: ToolCall) -> AIMessage:
    return AIMessage("", tool_calls=list(calls))
