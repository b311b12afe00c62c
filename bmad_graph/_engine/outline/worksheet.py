"""What a step asks and what it writes, read from its text."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from bmad_graph._documents.sections import Section, chapters, code_fences, parse_sections
from bmad_graph._text.frontmatter import parse_page
from bmad_graph._text.variables import VARIABLE, fill
from bmad_graph._workflow.model import Step

_LEAD = re.compile(r"^(?:\d+[.)]\s|\[ \]|[^\w`\[{(¿])*")
_EXAMPLE_LABEL = re.compile(r"^(#+ |\*\*).*\bexample", re.IGNORECASE)
_ORDER_TO_THE_FACILITATOR = re.compile(
    r"^(probe|identify|define|explore|craft|challenge|guide)\b[^:?]*: ", re.IGNORECASE
)
# Talk about the conversation itself, rewordings that show a style, and the assistant's checks on its own work.
_NOT_ABOUT_THE_PRODUCT = re.compile(
    r"\b(would you like|do you want (me|to)|shall (we|i)|should i|ready to|(did|am|have) i|does (this|that)"
    r"|do (these|you have any other)|sound right|look right|accept (these|the|this)|anything (else|to)"
    r"|any (other|changes|additions|adjustments)|is (this|that) (correct|right|what)|proceed|menu)\b|^if\b|→",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Worksheet:
    title: str
    questions: list[str]
    form: str
    """The step's headings and tables, to fill in, one level down."""


def step_worksheet(step: Step, variables: Mapping[str, str], template: str, so_far: str = "") -> Worksheet:
    """`so_far` is the worksheet of the earlier steps, whose questions and headings are not given again."""
    text = re.sub(r"</?(ask|action|output)\b[^<>]*>", "\n", fill(step.text, variables))
    shown = [content for language, content in code_fences(text) if language in ("markdown", "md", "")]
    forms = _forms([parse_page(fill(template, variables)).body, *shown])
    title = re.sub(r"^step\s+\S+\s*[:–—-]\s*", "", step.title, flags=re.IGNORECASE)
    known = {section.key for section in parse_sections(so_far).walk() if section.level == 3}
    questions = [question for question in _questions(text) if question not in so_far]
    return Worksheet(title, questions, "\n".join(_as_form(form) for form in forms if form.key not in known))


def _questions(text: str) -> list[str]:
    listed = [section.render() for section in parse_sections(text).walk() if section.key == "questions"]
    found: list[str] = []
    for line in _prose_lines("".join(listed) or text):
        question = _LEAD.sub("", line.replace("**", "")).rstrip(' "”')
        question = re.sub(r"^(ask|then ask)\b[^:]*:\s*", "", question, flags=re.IGNORECASE).replace('"', "")
        question = _ORDER_TO_THE_FACILITATOR.sub("", question)
        asks = re.search(r"[?？]( \([^()]*\))?$", question) and len(question) >= 12
        is_repeat = any(question.rpartition(": ")[2] in earlier for earlier in found)
        if asks and not is_repeat and (listed or not _NOT_ABOUT_THE_PRODUCT.search(question)):
            found.append(_with_blanks(question[0].upper() + question[1:]))
    return found


def _prose_lines(text: str) -> Iterator[str]:
    """The lines outside headings, forms and worked examples."""
    in_example = False
    for line in re.sub(r"^```(markdown|md)\n.*?^```", "", text, flags=re.DOTALL | re.MULTILINE).splitlines():
        if line.startswith(("#", "**")):
            in_example = bool(_EXAMPLE_LABEL.match(line))
        if not in_example and not line.startswith("#"):
            yield line


def _forms(bodies: list[str]) -> list[Section]:
    """Each chapter once. A step may show subsections before the heading that they go under."""
    forms: dict[str, Section] = {}
    for form in (chapter for body in bodies for chapter in chapters(parse_sections(body))):
        if not form.children and all(earlier.level > form.level for earlier in forms.values()) and forms:
            form.text, form.children, forms = "", list(forms.values()), {}
        forms.setdefault(form.key, form)
    return list(forms.values())


def _as_form(top: Section) -> str:
    shift = 3 - top.level
    for section in (top, *top.walk()):
        section.level = min(section.level + shift, 6)
    text = re.sub(r"<!--(?:(?!<!--).)*?-->\n*", "", top.render(), flags=re.DOTALL)
    return _with_blanks(re.sub(r"(?<=\[)Content about | (based on|discovered in) (\w+ and )?conversation", "", text))


def _with_blanks(text: str) -> str:
    text = re.sub(r"\{\{?[#/]?(if|else|each)\b[^}]*\}\}?", "", text)
    text = VARIABLE.sub(lambda slot: f"[{(slot[1] or slot[2]).replace('_', ' ')}]", text)
    return re.sub(r"\{\{([^{}]+)\}\}", r"[\1]", text)
