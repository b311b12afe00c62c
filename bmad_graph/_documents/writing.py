"""The four ways to write to a document's body. Repeating a write changes nothing."""

import re
from typing import Literal

from bmad_graph._documents.sections import Section, leaves_a_block_open, parse_sections, title_section
from bmad_graph._documents.template import is_example
from bmad_graph._errors import InputError
from bmad_graph._text.variables import VARIABLE

WriteMode = Literal["merge", "edit", "append", "replace"]


def write_markdown(body: str, content: str, mode: WriteMode, passage: str = "") -> str:
    written = _merge(body, content) if mode == "merge" and body.strip() else write_plain(body, content, mode, passage)
    if leaves_a_block_open(content if mode == "merge" else written) and not leaves_a_block_open(body):
        raise InputError("bad_write", "A code fence or HTML comment is left open. Close it and write again.")
    return written


def write_plain(text: str, content: str, mode: WriteMode, passage: str = "") -> str:
    """For a file without sections, where merging means replacing."""
    if mode == "edit":
        return _edit(text, passage, content)
    if mode == "append" and text.strip():
        repeated = f"\n{text.strip()}".endswith(f"\n{content.strip()}")
        return text if repeated else f"{text.rstrip()}\n\n{content.strip()}\n"
    return content.strip("\n") + "\n"


def _edit(text: str, passage: str, content: str) -> str:
    if not passage.strip():
        raise InputError("bad_write", "Mode edit needs `passage`: the exact text or template slot to replace.")
    if passage in content and content in text:
        return text
    count = text.count(passage)
    if count == 1 or (count and VARIABLE.fullmatch(passage)):
        return text.replace(passage, content.strip("\n") if VARIABLE.fullmatch(passage) else content)
    if count:
        raise InputError("bad_write", f"The passage occurs {count} times. Quote more of it, so that it is unique.")
    raise InputError("bad_write", "The passage is not in the document as it now stands. Copy it exactly.")


def _merge(body: str, content: str) -> str:
    document, sent = parse_sections(body), parse_sections(content)
    if sent.text.strip():
        if document.children and sent.text.strip() != document.text.strip():
            raise InputError(
                "bad_write", "Begin the content with the heading that it belongs under, or use mode edit or append."
            )
        document.text = sent.text
    placed: list[Section] = []
    for section in sent.children:
        _place(document, section, placed)
    return document.render()


def _place(document: Section, section: Section, placed: list[Section]) -> None:
    """Merge a section that was sent without its parent's heading."""
    title = title_section(document)
    if title and section.level == 1:
        if _is_title(section, title):
            _update(title, section)
            return
        _shift(section, 1)
    if known := _find(document, section, placed):
        _shift(section, known.level - section.level)
        _update(known, section)
        placed.append(known)
    else:
        _insert(_parent_for(document, section, placed), section)
        placed.append(section)


def _is_title(section: Section, title: Section) -> bool:
    """Tells the document's title, perhaps reworded, from a chapter that was sent one level too high."""
    known = {child.key for child in title.children}
    if section.key in known:
        return False
    shares_chapters = any(child.key in known for child in section.children)
    return section.key == title.key or not known or shares_chapters or not section.render().partition("\n")[2].strip()


def _find(document: Section, section: Section, placed: list[Section]) -> Section | None:
    namesakes = [known for known in document.walk() if known.key == section.key and known not in placed]
    matches = [known for known in namesakes if known.level == section.level]
    if len(matches) > 1 and not any(all(m in parent.children for m in matches) for parent in _all(document)):
        raise InputError(
            "bad_write", f'The document has several sections "{section.heading}". Send its parent heading above it.'
        )
    # A template's slot is filled even when the writer mistook its heading's level.
    matches = matches or [known for known in namesakes if VARIABLE.fullmatch(known.text.strip())]
    return matches[0] if matches else None


def _parent_for(document: Section, section: Section, placed: list[Section]) -> Section:
    above = [known for known in document.walk() if known.level < section.level and not is_example(known)]
    if section.label and "." in section.label[1]:
        number = section.label[1].rpartition(".")[0]
        if owners := [known for known in above if known.label and known.label[1] == number]:
            return owners[-1]
    if placed and placed[-1].level == section.level:
        return next(parent for parent in _all(document) if placed[-1] in parent.children)
    return above[-1] if above else document


def _update(known: Section, sent: Section) -> None:
    known.title = sent.title
    # A bare heading only shows the way to its subsections.
    if sent.text.strip():
        known.text = sent.text
    elif sent.children and VARIABLE.fullmatch(re.sub(r"<!--.*?-->", "", known.text, flags=re.DOTALL).strip()):
        known.text = ""
    children = known.keyed_children()
    for key, child in sent.keyed_children().items():
        if key in children:
            _shift(child, children[key].level - child.level)
            _update(children[key], child)
        else:
            _insert(known, child)


def _insert(parent: Section, section: Section) -> None:
    """Add a new section at its parent's end, or where the template's example of it stands."""
    first_word = section.title.split()[:1]
    siblings = parent.children
    examples = [i for i, other in enumerate(siblings) if is_example(other) and other.title.split()[:1] == first_word]
    # After a shallower sibling it would read as that sibling's subsection.
    shallower = [i for i, other in enumerate(siblings) if other.level < section.level]
    siblings.insert(min([*examples, *shallower, len(siblings)]), section)


def _shift(section: Section, levels: int) -> None:
    for each in _all(section):
        each.level = min(each.level + levels, 6)


def _all(section: Section) -> list[Section]:
    return [section, *section.walk()]
