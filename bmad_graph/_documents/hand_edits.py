"""A three-way merge, by section, of a run's text with a person's. The person wins a conflict."""

from dataclasses import dataclass

from bmad_graph._documents.sections import Section, parse_sections, title_section
from bmad_graph._text.frontmatter import parse_page


@dataclass(frozen=True)
class Merged:
    text: str
    conflicts: list[str]
    """The sections where the run's change gave way."""


def merge_hand_edit(base: str, ours: str, theirs: str) -> Merged:
    if ours == base:
        return Merged(theirs, [])
    old, new, edited = parse_page(base), parse_page(ours), parse_page(theirs)
    values = {
        key: value
        for key, value in new.values.items()
        if value != old.values.get(key) and edited.values.get(key) in (None, old.values.get(key))
    }
    trees = [parse_sections(page.body) for page in (old, new, edited)]
    conflicts: list[str] = []
    return Merged(edited.render(values, _merge(trees[0], trees[1], trees[2], conflicts).render()), conflicts)


def _merge(base: Section, ours: Section, theirs: Section, conflicts: list[str]) -> Section:
    old, new, edited = (section.text.strip() for section in (base, ours, theirs))
    if len({old, new, edited}) == 3:
        conflicts.append(theirs.title or "the opening text")
    return Section(
        theirs.level,
        ours.title if theirs.title == base.title else theirs.title,
        ours.text if edited == old else theirs.text,
        _merge_children(base, ours, theirs, conflicts),
    )


def _merge_children(base: Section, ours: Section, theirs: Section, conflicts: list[str]) -> list[Section]:
    old, new, edited = _children(base), _children(ours), _children(theirs)
    reordered = [key for key in edited if key in old] != [key for key in old if key in edited]
    order = _interleave(list(edited), list(new)) if reordered else _interleave(list(new), list(edited))
    merged = []
    for key in order:
        if key in new and key in edited:
            merged.append(_merge(old.get(key, Section()), new[key], edited[key], conflicts))
        elif key in edited:
            if key not in old or edited[key].render() != old[key].render():
                merged.append(edited[key])
        elif key not in old:
            merged.append(new[key])
        elif new[key].render() != old[key].render():
            conflicts.append(new[key].title)
    return merged


def _children(section: Section) -> dict[tuple[str, int], Section]:
    title = title_section(section)
    return {("", 0): title} if title else section.keyed_children()


def _interleave(leading: list[tuple[str, int]], other: list[tuple[str, int]]) -> list[tuple[str, int]]:
    """`leading`, with each key that only `other` has placed after its predecessor there."""
    order, position = list(leading), 0
    for key in other:
        if key not in order:
            order.insert(position, key)
        position = order.index(key) + 1
    return order
