"""The earlier planning documents that a skill reads. Skills speak of them by kind and give no patterns."""

import re

from bmad_graph._workflow.model import InputPattern
from bmad_graph._workflow.prose import joined
from bmad_graph._workflow.skills.output import Product, subject_glob
from bmad_graph._workflow.skills.shape import Shape

# In the order in which a project writes them: the words for each kind, and its file names over all releases.
_KINDS = {
    r"brainstorm\w*": ("*brainstorm*.md",),
    r"(?<!web[ -])research": ("*research*.md",),
    r"briefs?": ("*brief*.md",),
    r"prfaqs?": ("*prfaq*.md",),
    r"prds?": ("*prd*.md",),
    r"specs?": ("spec.md",),
    r"ux": ("*ux*.md", "design.md", "experience.md"),
    r"architecture": ("*architecture*.md",),
    r"epics?": ("*epics*.md",),
    r"sprint[ -]status": ("sprint-status.yaml",),
}


def find_inputs(shape: Shape, product: Product) -> tuple[InputPattern, ...]:
    """The kinds that come before the skill's own document and that its text speaks of."""
    if not (main := product.main):
        return ()
    skill = shape.skill
    text = joined(skill.route.description, skill.body, shape.headless, *map(skill.page, skill.pages_in(shape.own)))
    own = f"{main.workspace.partition('/')[0]} {main.name}"
    globs: list[str] = []
    for words, names in _KINDS.items():
        kind = re.compile(rf"\b{words}\b", re.IGNORECASE)
        if kind.search(re.sub(r"(?<!\{)\{++[^{}]*\}+", "", own)):
            break
        if kind.search(text):
            globs += names
    subject = product.output.subject if product.output else None
    if not product.output:
        globs.append(subject_glob(main.name))
    return tuple(InputPattern(glob=glob, required=glob == subject) for glob in dict.fromkeys([subject, *globs]) if glob)
