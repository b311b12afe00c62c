"""Variables and files that a step-file workflow relies on and the pack lacks. Blanks for the model are no fault."""

import os
import re
from collections.abc import Collection

from bmad_graph._text.variables import VARIABLE
from bmad_graph._workflow.step_files.links import is_step_file
from bmad_graph._workflow.step_files.source import Source

_LINK_KEY = re.compile(r"[a-z]\w*(StepFile|Workflow)")
_FOLDER_SETTING = re.compile(r"[a-z_]+_(output_folder|artifacts|location|knowledge)")


def report_loose_references(source: Source, variables: Collection[str]) -> None:
    for key, setting in source.settings_used.items():
        if setting not in variables:
            problem = f"`{key}` is read from the config key `{setting}`, which is not set."
            source.report("unresolved_variable", problem, "Add it to the module's config.yaml.", source.line_of(key))
    seen = {*variables, *source.settings_used.values()}
    for match in VARIABLE.finditer(source.text):
        name = match[1] or match[2]
        starts_path = source.text.startswith("/", match.end())
        if name not in seen and (_FOLDER_SETTING if starts_path else _LINK_KEY).fullmatch(name):
            seen.add(name)
            remedy = f"Set it in {'the config' if starts_path else 'the frontmatter'}."
            line = source.first_line + source.text.count("\n", 0, match.start())
            source.report("unresolved_variable", f"It uses {{{name}}}, which is not set.", remedy, line)
    used = {mention.key for mention in source.mentions}
    for mention in source.key_mentions():
        path = mention.path
        is_packs = path.is_relative_to(source.root) or source.is_in_pack(path)
        is_absent = not mention.exists and not os.path.lexists(path) and "/" in source.keys[mention.key]
        if mention.key in used and is_packs and is_absent and not is_step_file(path):
            problem = f"`{mention.key}` names {path.name}, which is missing."
            source.report("missing_file", problem, "Add that file or correct the path.", source.line_of(mention.key))
