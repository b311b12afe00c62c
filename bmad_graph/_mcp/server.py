"""The tools on the MCP SDK, over stdio. While it serves, the SDK sends whatever else is printed to stderr."""

from collections import defaultdict
from importlib.metadata import version
from typing import Any

import anyio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from bmad_graph._mcp.desk import Desk
from bmad_graph._mcp.dispatch import Tools
from bmad_graph._mcp.turns import run_in
from bmad_graph._mcp.wording import own_tools, say, turn_tools


def build_server(desk: Desk) -> Server[Any]:
    tools, declared = Tools(desk), own_tools() | turn_tools()
    # These locks are fair, so calls that an assistant sends together reach their run in the order sent.
    locks: dict[str, anyio.Lock] = defaultdict(anyio.Lock)

    async def list_tools(_context: ServerRequestContext[Any], _params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(name, tool) for name, tool in declared.items()])

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        name, arguments = params.name, params.arguments or {}
        if client := context.session.client_params:
            desk.client = " ".join(client.client_info.name.split())[:60]
        if name in declared and declared[name]["read_only"]:
            told = await anyio.to_thread.run_sync(tools.call, name, arguments, abandon_on_cancel=True)
        else:
            async with locks[run_in(arguments.get("turn") or arguments.get("run") or "").strip()[:100]]:
                told = await anyio.to_thread.run_sync(tools.call, name, arguments)
        return types.CallToolResult(content=[types.TextContent(type="text", text=told.text)], is_error=told.is_error)

    return Server(
        "bmad-graph",
        version=version("bmad-graph"),
        instructions=say("instructions"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def serve(desk: Desk) -> None:
    """Until the client closes stdin."""

    async def over_stdio() -> None:
        server = build_server(desk)
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    try:
        anyio.run(over_stdio)
    finally:
        desk.close()


def _listed(name: str, tool: dict[str, Any]) -> types.Tool:
    hints = types.ToolAnnotations(read_only_hint=tool["read_only"])
    return types.Tool(name=name, description=tool["description"], input_schema=tool["schema"], annotations=hints)
