"""What a step asks and what it writes, read from its text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from bmad_graph._documents.sections import Section, chapters, code_fences, parse_sections
from bmad_graph._text.frontmatter import parse_page
from bmad_graph._text.variables import VARIABLE, fill
from bmad_graph._workflow.model import Step

MAX_QUESTIONS = 12

_LEAD = re.compile(r"^(?:[\s>*+\"“-]|\d+[.)]|\[ \]|[^\w\s`*\[{(¿]+)*")
# Talk about the conversation itself, and the assistant's checks on its own work.
_NOT_ABOUT_THE_PRODUCT = re.compile(
    r"\b(would you like|do you want (me|to)|shall (we|i)|should i|ready to|(did|am|have) i|does (this|that)"
    r"|do (these|you have any other)|sound right|look right|accept (these|the|this)|anything (else|to)"
    r"|any (other|changes|additions|adjustments)|is (this|that) (correct|right|what)|proceed|menu)\b|^if\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Worksheet:
    title: str
    questions: list[str]
    form: str
    """The step's headings and tables, to fill in, one level down."""


def step_worksheet(step: Step, variables: Mapping[str, str], template: str) -> Worksheet:
    text = fill(step.text, variables)
    shown = [content for language, content in code_fences(text) if language in ("markdown", "md", "")]
    shown.insert(0, parse_page(fill(template, variables)).body)
    forms = [chapter for content in shown for chapter in chapters(parse_sections(content))]
    unique = {form.key: form for form in reversed(forms)}
    title = re.sub(r"^step\s+\S+\s*[:–—-]\s*", "", step.title, flags=re.IGNORECASE)
    return Worksheet(title, _questions(text), "\n".join(_as_form(form) for form in forms if unique[form.key] is form))


def _questions(text: str) -> list[str]:
    listed = [section.render() for section in parse_sections(text).walk() if section.key == "questions"]
    text, found = "".join(listed) or text, []
    for line in re.sub(r"^```(markdown|md)\n.*?^```", "", text, flags=re.DOTALL | re.MULTILINE).splitlines():
        question = _LEAD.sub("", line.replace("**", "")).rstrip(' "”')
        question = re.sub(r"^(ask|then ask)\b[^:]*:\s*", "", question, flags=re.IGNORECASE).replace('"', "")
        asks = re.search(r"\?( \([^()]*\))?$", question) and len(question.split()) >= 3 and not line.startswith("#")
        if asks and not _NOT_ABOUT_THE_PRODUCT.search(question):
            found.append(_with_blanks(question))
    return list(dict.fromkeys(found))[:MAX_QUESTIONS]


def _as_form(top: Section) -> str:
    shift = 3 - top.level
    for section in (top, *top.walk()):
        section.level = min(section.level + shift, 6)
    return _with_blanks(re.sub(r"<!--.*?-->\n*", "", top.render(), flags=re.DOTALL))


def _with_blanks(text: str) -> str:
    text = re.sub(r"\{\{?[#/]?(if|else|each)\b[^}]*\}\}?", "", text)
    text = VARIABLE.sub(lambda slot: f"[{(slot[1] or slot[2]).replace('_', ' ')}]", text)
    return re.sub(r"\{\{([^{}]+)\}\}", r"[\1]", text)
