"""`/bmad-help`: the workflows that can run, in the order of the pack's help table."""

from bmad_graph._pack.inventory import short_name
from bmad_graph._pack.pack import Pack
from bmad_graph._workflow.load import list_workflows


def usable_workflows(pack: Pack) -> dict[str, str]:
    """Descriptions by name. A pack with a help table has left out of it what is no step of the work."""
    rows = pack.files.read_manifest("bmad-help.csv")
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
            ranked.append((len(rows) if place is None else place, name, each.description.partition(". ")[0]))
    return {name: description for _, name, description in sorted(ranked)}
