"""The ways to write to a document's body. Repeating a write changes nothing."""

import re
from typing import Literal

from bmad_graph._documents.merging import merge_sections
from bmad_graph._documents.sections import Section, chapters, leaves_a_block_open, parse_sections
from bmad_graph._documents.template import fill_slot, is_example
from bmad_graph._errors import InputError
from bmad_graph._text.files import with_unix_line_ends
from bmad_graph._text.variables import VARIABLE, variable_names

WriteMode = Literal["merge", "edit", "append", "replace", "remove"]

_WRAPPED = re.compile(r"(`{3,})(?:markdown|md)\n+(#.*\n)\1", re.DOTALL)


def write_markdown(body: str, content: str, mode: WriteMode, passage: str = "") -> str:
    content = with_unix_line_ends(content) if mode == "edit" else _unwrapped(with_unix_line_ends(content))
    if mode == "merge":
        written = merge_sections(body, content)
    elif mode == "remove":
        return _without_section(body, content)
    elif mode == "append":
        written = _append_above_examples(body, content)
    else:
        written = write_plain(body, content, mode, passage)
    if leaves_a_block_open(written if mode == "edit" else content) and not leaves_a_block_open(body):
        raise InputError("bad_write", "A code fence or HTML comment is left open. Close it and write again.")
    return written


def write_plain(text: str, content: str, mode: WriteMode, passage: str = "") -> str:
    """For a file without sections, where merging means replacing."""
    if mode == "remove":
        raise InputError("bad_write", "This file has no sections to remove. Use mode edit.")
    if mode == "edit":
        return _edit(text, with_unix_line_ends(passage), content)
    return _append(text, content, "\n") if mode == "append" else content.strip("\n") + "\n"


def _without_section(body: str, headings: str) -> str:
    """`headings` is a section's heading, below its parents' where that is needed to tell it from another."""
    document = parse_sections(body)
    wanted = [Section(title=line.lstrip("# ")) for line in headings.splitlines() if line.strip()]
    found = [(document, document)]
    for heading in wanted:
        holders = [each for _, section in found for each in (section, *section.walk())]
        found = [(parent, child) for parent in holders for child in parent.children if child.key == heading.key]
    if len(found) != 1 or not wanted:
        advice = "Put its parent's heading above it." if found else "Send only the heading of the section to remove."
        raise InputError("bad_write", f"{len(found)} sections have that heading. {advice}")
    parent, section = found[0]
    parent.children.remove(section)
    return document.render()


def _unwrapped(content: str) -> str:
    """Packs show what to write inside a Markdown fence, and models copy the fence too."""
    match = _WRAPPED.fullmatch(content.strip())
    return match[2] if match and not leaves_a_block_open(match[2]) else content


def _append(text: str, content: str, gap: str) -> str:
    earlier, added = text.rstrip(), content.rstrip().lstrip("\n")
    if f"\n{earlier}".endswith(f"\n{added}"):
        return text
    return f"{earlier}{gap}{added}\n" if earlier else f"{added}\n"


def _append_above_examples(body: str, content: str) -> str:
    document, examples = parse_sections(body), ""
    siblings = chapters(document)
    while siblings and is_example(siblings[-1]):
        examples = f"\n{siblings.pop().render()}{examples}"
    text = document.render() if examples else body
    # A blank line would cut new rows off from their table.
    continues_table = text.rstrip().endswith("|") and content.lstrip().startswith("|") and "---" not in content
    appended = _append(text, content, "\n" if continues_table else "\n\n")
    return body if appended == text else appended + examples


def _edit(text: str, passage: str, content: str) -> str:
    if not passage.strip():
        raise InputError("bad_write", "Mode edit needs `passage`: the exact text or template slot to replace.")
    if passage in content and content in text:
        return text
    if (slot := VARIABLE.fullmatch(passage.strip())) and (name := slot[1] or slot[2]) in variable_names(text):
        return fill_slot(text, name, content)
    count = text.count(passage)
    if count == 1:
        return text.replace(passage, content)
    if count:
        raise InputError("bad_write", f"The passage occurs {count} times. Quote more of it, so that it is unique.")
    raise InputError("bad_write", "The passage is not in the document as it now stands. Copy it exactly.")
