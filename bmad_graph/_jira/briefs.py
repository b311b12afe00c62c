"""The brief that was asked for, and the same brief with its ticket's text. Only the second needs Jira."""

from collections.abc import Callable

from bmad_graph._errors import InputError
from bmad_graph._jira.site import ISSUE_KEY, is_set_up, issue_key
from bmad_graph._store.brief import MAX_BRIEF_BYTES, Brief, parse_brief


def naming_ticket(own: Brief | None, flag: str) -> Brief:
    """What `--jira` asks for. With no other brief, the key stands in for the statement until it is fetched."""
    key = issue_key(flag, "--jira")
    return parse_brief((own.model_dump() if own else {"problem_statement": key}) | {"jira_ticket": key}, "--jira")


def with_ticket(brief: Brief, tell: Callable[[str], None], *, insist: bool) -> Brief:
    """Without `insist`, a ticket is only recorded where Jira is not set up."""
    key = brief.jira_ticket
    if key is None or not (insist or is_set_up()):
        return brief
    if not ISSUE_KEY.fullmatch(key):
        tell(f"{key} is not the key of a Jira issue, so it is recorded and not fetched.")
        return brief
    from bmad_graph._jira.client import connect
    from bmad_graph._jira.ticket import read_ticket

    try:
        with connect() as jira:
            text = read_ticket(jira, key, MAX_BRIEF_BYTES - len(brief.model_dump_json().encode()), tell)
    except InputError as error:
        way_round = "" if insist else f" To run without fetching the brief's {key}, unset JIRA_URL."
        raise InputError(error.code, error.message + way_round) from error
    return parse_brief(brief.model_dump() | {"problem_statement": _own_words(brief) + text}, key)


def as_asked(began: Brief, asked: Brief) -> Brief:
    """A run's brief without its ticket's text, if `asked` gave the rest of the statement. Tickets change."""
    if asked.jira_ticket and began.problem_statement.startswith(f"{_own_words(asked)}# {asked.jira_ticket}:"):
        return began.model_copy(update={"problem_statement": asked.problem_statement})
    return began


def _own_words(brief: Brief) -> str:
    return "" if brief.problem_statement == brief.jira_ticket else f"{brief.problem_statement}\n\n"
