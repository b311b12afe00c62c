"""Turns the requests of one run into tokens and engine times."""

import json
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from support.model_server import CHARACTERS_PER_TOKEN, HEADER, Request
from support.scripted_model import ANALYST, speaker

CACHED_PRICE = 0.1
TAGGED_BLOCK = re.compile(r"^(<(\w+)(?: [^>\n]*)?>$.*?^</\2>$)", re.MULTILINE | re.DOTALL)


@dataclass
class Tokens:
    calls: int = 0
    total: int = 0
    cached: int = 0
    largest: int = 0
    total_by_part: Counter = field(default_factory=Counter)
    after_cache_by_part: Counter = field(default_factory=Counter)

    @property
    def after_cache(self) -> int:
        return round(self.total - (1 - CACHED_PRICE) * self.cached)


def count_tokens(requests: list[Request]) -> Tokens:
    """The cache is ideal: it holds every earlier prompt of the run, and serves the longest start that one shares."""
    tokens, earlier = Tokens(len(requests)), []
    for request in requests:
        parts = list(prompt_parts(request))
        prompt = "".join(text for _, text in parts)
        cached = max((shared_start(prompt, other) for other in earlier), default=0)
        earlier.append(prompt)
        tokens.total += len(prompt) // CHARACTERS_PER_TOKEN
        tokens.cached += cached // CHARACTERS_PER_TOKEN
        tokens.largest = max(tokens.largest, len(prompt) // CHARACTERS_PER_TOKEN)
        for name, text in parts:
            part = "Discovery's own calls" if speaker(request) == ANALYST else name
            saved = (1 - CACHED_PRICE) * min(cached, len(text))
            tokens.total_by_part[part] += len(text) / CHARACTERS_PER_TOKEN
            tokens.after_cache_by_part[part] += (len(text) - saved) / CHARACTERS_PER_TOKEN
            cached = max(cached - len(text), 0)
    return tokens


def shared_start(one: str, other: str) -> int:
    return bisect_left(range(1, len(one) + 1), True, key=lambda length: not other.startswith(one[:length]))


def prompt_parts(request: Request) -> Iterator[tuple[str, str]]:
    """All that the model reads, in the order in which it is cached. Parts are named by structure, not by wording."""
    yield "Tool declarations", json.dumps(request.body.get("tools", []), sort_keys=True)
    for part in request.body.get("systemInstruction", {}).get("parts", []):
        yield from _split("\n" + part["text"], "System text")
    for turn in request.body["contents"]:
        for part in turn["parts"]:
            if exchange := part.get("functionCall") or part.get("functionResponse"):
                yield "Tool calls and results", "\n" + json.dumps(exchange, ensure_ascii=False)
            else:
                yield from _split("\n" + part["text"], "Step" if HEADER.search(part["text"]) else "Other text")


def _split(text: str, name: str) -> Iterator[tuple[str, str]]:
    start = 0
    for block in TAGGED_BLOCK.finditer(text):
        yield name, text[start : block.start()]
        yield f"`<{block[2]}>`", block[1]
        start = block.end()
    yield name, text[start:]


def engine_seconds(calls: list[tuple[float, float]]) -> list[float]:
    """From a reply to the next request, given when each call came and left. Calls side by side count as one wait."""
    (_, replied), *later = sorted(calls)
    waits = []
    for came, left in later:
        if came >= replied:
            waits.append(came - replied)
        replied = max(replied, left)
    return waits
