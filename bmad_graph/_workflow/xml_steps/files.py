"""The pack's files that an XML workflow's steps use, kept with the workflow."""

from pathlib import Path

from bmad_graph._errors import InputError
from bmad_graph._workflow.customisation import MAX_ATTACHMENT_BYTES
from bmad_graph._workflow.xml_steps.keys import Keys, file_names
from bmad_graph._workflow.xml_steps.script import Part, Script, follow_pointers, has_steps, is_instruction_file


class KeptFiles:
    def __init__(self, keys: Keys) -> None:
        self.texts: dict[str, str] = {}
        self._keys = keys

    def keep(self, path: Path) -> str | None:
        """The file's key in `texts`, or nothing if it cannot be read."""
        name = self._keys.files.relative(path)
        try:
            self.texts[name] = self._keys.files.read(path, MAX_ATTACHMENT_BYTES)
        except InputError as error:
            self._keys.report(path, "It is not attached.", error.message)
            return None
        return name

    def keep_data(self, text: str, folder: Path) -> list[str]:
        """The templates, checklists and tables that `text` names."""
        return [
            name for path in self._keys.named_files(text, folder) if self._is_data(path) if (name := self.keep(path))
        ]

    def keep_invoked(self, script: Script, part: Part) -> None:
        """The tasks and workflows that a step invokes. The planner reads them when it needs them."""
        for element in (element for element in part.elements if element.name.startswith("invoke-")):
            path = self._keys.fill(element.attributes.get("path") or element.attributes.get("exec", ""))
            for written in dict.fromkeys(filter(None, [path, *file_names(script.words(element))])):
                names = (written, f"{written}/workflow.yaml", f"{written}/workflow.md")
                found = next(filter(None, (self._keys.locate(name, script.path.parent) for name in names)), None)
                if found:
                    trail = follow_pointers(self._keys, found, declare=False) if found.stem == "workflow" else []
                    for each in dict.fromkeys([found, *dict(trail)]):
                        self.keep(each)
                elif "{" not in written and self._keys.files.locate(written).is_relative_to(self._keys.files.folder):
                    problem = f"Step {part.block.number} invokes {written}, which is missing, so it does without."
                    line = script.markup.line(element.start)
                    self._keys.report(script.path, problem, "Correct the path.", line, "dangling_link")

    def _is_data(self, path: Path) -> bool:
        is_machinery = path.stem in ("SKILL", "config") or {"tasks", "agents"} & set(path.parts[-3:-1])
        return not (is_machinery or is_instruction_file(path.name) or has_steps(self._keys.files.read_optional(path)))
