"""`mcp`. Its flags are the only way to give the server's runs an endpoint, an outside path or leave to run code."""

from importlib.util import find_spec

from bmad_graph._cli import options
from bmad_graph._errors import missing_extra


def mcp(
    model: options.Model = None,
    catalog: options.Catalogs = None,
    repo: options.Repos = None,
    output_dir: options.OutputDir = None,
    allow_code: options.AllowCode = None,
    allow_pack_scripts: options.AllowScripts = False,
    max_tokens: options.MaxTokens = None,
    max_cost: options.MaxCost = None,
    project: options.Project = None,
) -> None:
    """Serve runs, catalogs and checks to a coding assistant over stdio. It can be the model, with no API key."""
    if find_spec("mcp") is None:
        raise missing_extra("mcp", "The MCP server")
    from bmad_graph._mcp.desk import Desk
    from bmad_graph._mcp.server import serve
    from bmad_graph._settings import load_settings

    flags = {
        "model": model,
        "catalog": catalog,
        "repo": repo,
        "output_dir": output_dir,
        "allow_code": allow_code,
        "allow_pack_scripts": allow_pack_scripts or None,
        "max_tokens": max_tokens,
        "max_cost": max_cost,
    }
    folder = options.folder_without_pack(project)
    load_settings(folder, flags)  # Bad flags are refused now, and not at each call.
    serve(Desk(folder, flags))
