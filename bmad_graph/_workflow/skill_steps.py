"""Compiles a prose skill, for one of its intents."""

import re

from bmad_graph._pack.pack import Pack
from bmad_graph._workflow import needs
from bmad_graph._workflow.model import END, Step, Workflow
from bmad_graph._workflow.skill_cuts import Cut, find_cuts
from bmad_graph._workflow.skill_hooks import named_skill
from bmad_graph._workflow.skill_inputs import find_inputs
from bmad_graph._workflow.skill_output import Product, find_product
from bmad_graph._workflow.skill_prose import joined
from bmad_graph._workflow.skill_reviewers import find_reviewers
from bmad_graph._workflow.skill_shape import Shape
from bmad_graph._workflow.skill_source import Skill, request_note

MAX_STEPS = 60

_REVIEWED = "The configured reviewers have already run. Work from their reviews, and do not dispatch them again."
_RUNS_COMMANDS = re.compile(r"`npx |^#+ .{0,20}\brun (?:the )?tests\b", re.IGNORECASE | re.MULTILINE)


def compile_skill(pack: Pack, skill: Skill, intent: str | None = None) -> Workflow:
    shape = Shape(skill, intent)
    product = find_product(shape)
    cuts, context = find_cuts(shape, product)
    shared = joined(*(part.text for part in context))
    files = {path: skill.resolve(text) if _is_page(path) else text for path, text in skill.files.items()}
    steps = _steps(pack, shape, cuts[:MAX_STEPS], shared, files)
    mode = f"The intent of this run is **{shape.intent}**." if shape.intent else ""
    entry_text = joined(skill.resolve(shared), mode, request_note(skill.route), product.note)
    text = joined(entry_text, *(step.text for step in steps))
    result_files, result_keys = _result(shape, product)
    for fault in skill.faults:
        pack.files.report_workflow_fault(fault)
    too_long = f"It has more than {MAX_STEPS} steps. Split it." if len(cuts) > MAX_STEPS else None
    return Workflow(
        name=skill.route.name,
        module=skill.route.module,
        dialect="skill",
        description=skill.route.description,
        path=skill.path,
        entry_text=entry_text,
        first=steps[0].id,
        steps=steps,
        output=product.output,
        inputs=find_inputs(shape, product),
        variables=skill.variables | dict(skill.route.choices) | dict(product.variables),
        files=files,
        intent=shape.intent,
        intents=shape.intents,
        result_files=result_files,
        result_keys=result_keys,
        uses_subagents=needs.uses_subagents(text),
        web=needs.web_need(text),
        warnings=tuple(dict.fromkeys(map(str, skill.faults))),
        obstacle=too_long or _obstacle(pack, steps),
    )


def _steps(pack: Pack, shape: Shape, cuts: list[Cut], shared: str, files: dict[str, str]) -> tuple[Step, ...]:
    """Adds to `files` the other skills that the steps apply."""
    skill, settings = shape.skill, shape.skill.settings
    ids = [cut.id for cut in cuts]
    ids = [f"{name}-{index + 1}" if name in (END, *ids[:index]) else name for index, name in enumerate(ids)]
    elsewhere = {*shape.headless_pages, *shape.foreign_pages, *(page for cut in cuts for page in cut.inlined)}
    steps = []
    for part, name, following in zip(cuts, ids, [*ids[1:], END], strict=True):
        first = name == ids[0]
        text = joined(shape.binding, part.text, shape.headless) if first else part.text
        # A critique needs none of the material for drafting, which the shared sections name.
        naming = joined(shape.binding, part.text, shared) if first and not shape.judges else part.text
        attachments = [path for path in skill.named_in(naming) if path not in elsewhere]
        applied = [key for key in settings.keys_in(part.text) if not key.endswith("reviewers")]
        for entry in (entry for key in applied for entry in settings.entries(key) if entry.startswith("skill:")):
            path, other = named_skill(pack, settings, entry)
            if other:
                files[path] = joined(files.get(path, ""), other) if other not in files.get(path, "") else files[path]
                attachments.append(path)
        reviewers = find_reviewers(pack, shape) if part.reviewed else ()
        steps.append(
            Step(
                id=name,
                title=part.title,
                text=joined(skill.resolve(text), _REVIEWED if reviewers else "") or "Do the work of this skill.",
                path=part.inlined[0] if part.inlined else skill.path,
                successors=(following,),
                attachments=tuple(dict.fromkeys(attachments)),
                reviewers=reviewers,
            )
        )
    return tuple(steps)


def _result(shape: Shape, product: Product) -> tuple[dict[str, str], tuple[str, ...]]:
    """From the intent's own example, or else the first. Its files are promised only with the document."""
    own = (contract for contract in shape.contracts if shape.intent in contract.intents)
    if not (contract := next(own, None) or next(iter(shape.contracts), None)):
        return {}, ()
    settings = shape.skill.settings
    keys = tuple(key for key in contract.keys if key not in settings.values or settings.items(key))
    return contract.files if product.output and product.output.name in contract.files.values() else {}, keys


def _obstacle(pack: Pack, steps: tuple[Step, ...]) -> str | None:
    folder = re.escape(pack.folder.name)
    changes_pack = re.compile(rf"\b(?:write|create)\W[^\n]{{0,60}}`{folder}/(?!scripts/|_?memory/)", re.IGNORECASE)
    for step in steps:
        if changes_pack.search(step.text):
            return f"It changes the pack itself ({step.id}), and bmad-graph only writes documents. Run it in your IDE."
        if _RUNS_COMMANDS.search(step.text):
            return f"It needs a shell ({step.id}), and bmad-graph only writes documents. Run it in your IDE."
    return needs.out_of_scope({step.id: step.text for step in steps})


def _is_page(path: str) -> bool:
    """Instructions are resolved. A template or an example is given as it is."""
    return path.endswith(".md") and not re.search(r"template|example", path.rpartition("/")[2])
