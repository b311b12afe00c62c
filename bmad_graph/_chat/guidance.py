"""`/bmad-help`: the workflows that can run, by the phases of the pack's help table."""

import re

from bmad_graph._pack.inventory import short_name
from bmad_graph._pack.pack import Pack
from bmad_graph._workflow.load import list_workflows

_FIRST_CLAUSE = re.compile(r"[.:;] | — ")


def usable_workflows(pack: Pack) -> dict[str, str]:
    """Descriptions by name. A pack with a help table has left out of it what is no step of the work."""
    rows = pack.files.read_manifest("bmad-help.csv")
    rows.sort(key=lambda row: phase[0] if (phase := re.match(r"\d", row.get("phase", ""))) else "none")
    # Its columns vary from release to release, so any cell may name the workflow.
    places = {cell: place for place, row in reversed(list(enumerate(rows))) for cell in row.values()}
    files = {(route.module, route.name): pack.files.relative(route.workflow_file) for route in pack.routes}
    ranked = []
    for each in list_workflows(pack):
        names = (each.name, f"skill:{each.name}", files[each.module, each.name])
        place = min((places[name] for name in names if name in places), default=None)
        is_own = any(entry.name == each.name for entry in pack.unlisted)
        if each.runnable and short_name(each.name) != "help" and (place is not None or is_own or not rows):
            is_shared = sum(name == each.name for _, name in files) > 1
            name = f"{each.module}/{each.name}" if is_shared else each.name
            ranked.append((len(rows) if place is None else place, name, _FIRST_CLAUSE.split(each.description)[0]))
    return {name: description for _, name, description in sorted(ranked)}
