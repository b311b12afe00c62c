"""Between Markdown and Jira's two kinds of rich text: ADF trees on Cloud, and wiki markup on Data Center."""

from typing import Any

from bmad_graph._jira.markup.read_adf import adf_as_markdown
from bmad_graph._jira.markup.read_wiki import wiki_as_markdown
from bmad_graph._jira.markup.write_adf import markdown_as_adf, paragraph
from bmad_graph._jira.markup.write_wiki import adf_as_wiki


def as_markdown(value: Any) -> str:
    return (wiki_as_markdown(value) if isinstance(value, str) else adf_as_markdown(value)).strip()


def for_jira(markdown: str, last_line: str = "", *, is_cloud: bool) -> Any:
    """`last_line` is added after parsing, so that an unclosed code fence can't swallow it."""
    document = markdown_as_adf(markdown)
    document["content"] += [paragraph(last_line)] if last_line else []
    return document if is_cloud else adf_as_wiki(document)
