"""What we post on a ticket, and which of its comments are replies."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from bmad_graph._errors import BmadError
from bmad_graph._jira.client import Comment, Jira
from bmad_graph._jira.markup.read_adf import fenced
from bmad_graph._jira.transport import JiraError
from bmad_graph._store.brief import MAX_ANSWER_CHARACTERS
from bmad_graph._store.record import RunRecord
from bmad_graph._store.run_store import content_hash

MAX_QUOTED_CHARACTERS = 6_000
MAX_OWN_CHARACTERS = 4_000

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "wording"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["fenced"] = fenced


@dataclass(frozen=True)
class Post:
    topic: str
    """The same whenever this post is made again, and no other post's."""
    text: str
    quoted: str = ""
    """It comes last, so that no draft can swallow or precede the instructions."""


def post_about(record: RunRecord, link: str, *, takes_replies: bool) -> Post:
    result, question = record.result, record.result.question
    values = {"result": result, "question": question, "link": link, "takes_replies": takes_replies}
    if question and question["kind"] != "limit":
        topic = f"question {question['id']} {_digest(record.created)}"
        return Post(topic, _render("question", **values), _render("draft", **values))
    cause = question["text"] if question else result.error and result.error["code"]
    digest = _digest(record.created, len(record.stages), len(result.steps_completed), cause)
    return Post(f"{result.status} {digest}", _render("result", **values), _render("open", **values))


def refusal_post(error: BmadError) -> Post:
    return Post(f"refusal {_digest(error.code)}", _render("refusal", message=error.message))


def post_once(jira: Jira, key: str, post: Post, comments: Sequence[Comment]) -> Sequence[Comment]:
    """Gives the comments that came after it. Anyone can type our signature, so only our account's counts."""
    for position, comment in enumerate(comments):
        if comment.topic == post.topic and comment.author_id == jira.sign_in():
            return comments[position + 1 :]
    text = _cut(post.text, MAX_OWN_CHARACTERS)
    try:
        jira.add_comment(key, f"{text}\n\n{_cut(post.quoted, MAX_QUOTED_CHARACTERS)}", post.topic)
    except JiraError as error:
        if error.status != 400:
            raise
        # As rich text, a table of short cells can pass Jira's limit on a comment.
        jira.add_comment(key, text, post.topic)
    return []


def replies_to(question_id: str, later: Sequence[Comment], reviewers: Collection[str]) -> Iterator[tuple[Comment, str]]:
    """A reply names its question. Otherwise a second reviewer's `continue` could approve a step that nobody read."""
    form = re.compile(rf"[`*_]*{re.escape(question_id)}[`*_]*:(?:[`*_]+(?=\s))?(.+)", re.IGNORECASE | re.DOTALL)
    for comment in later:
        found = comment.author_id in reviewers and comment.topic is None and form.fullmatch(comment.text)
        # People copy the example with its code marks.
        text = found[1].strip().removesuffix("`" if found[1].count("`") == 1 else "") if found else ""
        if 0 < len(text) <= MAX_ANSWER_CHARACTERS:
            yield comment, text


def _render(name: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{name}.md").render(values).strip()


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"


def _digest(*parts: object) -> str:
    return content_hash(" ".join(map(str, parts)))[:8]
