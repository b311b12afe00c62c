"""An agent's first words, which need no model in the commoner languages."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from bmad_graph._chat.prompting import wording
from bmad_graph._pack.agents.model import Agent


class Greeting(NamedTuple):
    hello: str
    hint: str
    is_translated: bool
    """False where the user's language is unknown here, and the words are English."""


def greeting(agent: Agent, variables: Mapping[str, str]) -> Greeting:
    languages = {name: texts for names, texts in wording("greetings").items() for name in names.split()}
    # The setting is free text, such as "Brazilian Portuguese" or "pt-BR". Only its first word may be a code.
    words = re.findall(r"[^\W_]+", variables["communication_language"].casefold())
    known = [word for place, word in enumerate(words) if word in languages and (len(word) > 2 or place == 0)]
    by_name, plain, hint = languages[known[0] if known else "english"]
    user = variables["user_name"]
    who = agent.display_name if agent.title in ("", agent.display_name) else f"{agent.display_name}, {agent.title}"
    hello = (plain if user == "the user" else by_name).format(user=user, agent=who)
    return Greeting(hello, hint, bool(known))
