"""A ticket as part of a brief: its summary, description, comments and text attachments."""

import json
from collections.abc import Callable
from pathlib import PurePosixPath

from bmad_graph._errors import InputError
from bmad_graph._jira.client import Jira, Json
from bmad_graph._jira.markup import as_markdown
from bmad_graph._jira.markup.read_adf import fenced
from bmad_graph._jira.transport import JiraError
from bmad_graph._text.files import decode_text

MAX_TICKET_BYTES = 150_000
MAX_ATTACHMENT_BYTES = 50_000
MAX_ATTACHMENTS = 20
MAX_OMISSIONS_LISTED = 20

_ROOM_FOR_OMISSIONS = 8_000
_TEXT_SUFFIXES = ".txt .md .markdown .rst .adoc .csv .tsv .json .jsonl .yaml .yml .xml .sql .log .feature".split()  # noqa: SIM905


def read_ticket(jira: Jira, key: str, room: int, tell: Callable[[str], None]) -> str:
    """Markdown of at most `room` bytes as JSON. What is left out is named at its end, and told."""
    fields = jira.ticket(key, ("summary", "description", "attachment")).get("fields") or {}
    parts = [f"# {key}: {_one_line(fields.get('summary') or '')}", as_markdown(fields.get("description"))]
    room = min(room, MAX_TICKET_BYTES) - _ROOM_FOR_OMISSIONS - sum(map(_size, parts))
    if room < 0:
        raise InputError(
            "bad_brief", f"{key} is too long for a brief. Shorten its description, or the brief that goes with it."
        )
    omitted: list[str] = []
    comments = _comments(jira, key, room, omitted)
    room -= sum(map(_size, comments))
    parts += [*comments, *_attachments(jira, fields.get("attachment") or [], room, omitted)]
    if len(omitted) > MAX_OMISSIONS_LISTED:
        omitted[MAX_OMISSIONS_LISTED:] = [f"{len(omitted) - MAX_OMISSIONS_LISTED} more attachments"]
    for omission in omitted:
        tell(f"Left out of {key}: {omission}.")
    parts += ["## Left out of this brief", "\n".join(f"- {omission}" for omission in omitted)] if omitted else []
    return "\n\n".join(filter(None, parts))


def _comments(jira: Jira, key: str, room: int, omitted: list[str]) -> list[str]:
    """Where not all fit, the latest stay: they overrule the earlier ones."""
    texts = [
        f"## Comment by {_one_line(comment.author)}, {comment.created[:10]}\n\n{comment.text}"
        for comment in jira.comments(key)
        if comment.text and comment.topic is None
    ]
    kept = []
    for text in reversed(texts):
        if _size(text) <= room:
            kept.append(text)
            room -= _size(text)
    if len(kept) < len(texts):
        omitted.append(f"{len(texts) - len(kept)} of its {len(texts)} comments (the brief is full; the latest stay)")
    return kept[::-1]


def _attachments(jira: Jira, attachments: list[Json], room: int, omitted: list[str]) -> list[str]:
    texts: list[str] = []
    downloads = 0
    for attachment in sorted(attachments, key=lambda each: str(each.get("created")), reverse=True):
        name, size = _one_line(attachment.get("filename"))[:60], int(attachment.get("size") or 0)
        try:
            _require_small_text(attachment, size)
            if size > room or downloads == MAX_ATTACHMENTS:
                raise _LeftOut("the brief is full")
            downloads += 1
            text = f"## Attachment {name}\n\n{fenced(_download(jira, attachment).strip())}"
            if _size(text) > room:
                raise _LeftOut("the brief is full")
        except _LeftOut as reason:
            omitted.append(f"attachment {name} ({reason})")
            continue
        texts.append(text)
        room -= _size(text)
    return texts[::-1]


class _LeftOut(Exception):
    pass


def _require_small_text(attachment: Json, size: int) -> None:
    # Browsers upload Markdown and SQL as octet-stream, and CSV as a spreadsheet.
    suffix = PurePosixPath(str(attachment.get("filename"))).suffix.lower()
    if suffix not in _TEXT_SUFFIXES and not str(attachment.get("mimeType")).startswith("text/"):
        raise _LeftOut("not text")
    if size > MAX_ATTACHMENT_BYTES:
        raise _LeftOut(f"over {MAX_ATTACHMENT_BYTES:,} bytes")


def _download(jira: Jira, attachment: Json) -> str:
    try:
        data = jira.attachment(attachment, MAX_ATTACHMENT_BYTES)
    except JiraError as error:
        # A failure that will pass must not cost the plan a file.
        if error.status in (0, 429) or error.status >= 500:
            raise
        raise _LeftOut(f"Jira answers {error.status}") from error
    _require_small_text(attachment, len(data))
    try:
        return decode_text(data, "It").encode(errors="replace").decode()
    except InputError as error:
        raise _LeftOut("not text") from error


def _one_line(text: object) -> str:
    return " ".join(str(text).split())


def _size(text: str) -> int:
    """As a brief's limit counts it, with the blank line that follows."""
    return len(json.dumps(f"{text}\n", ensure_ascii=False).encode())
