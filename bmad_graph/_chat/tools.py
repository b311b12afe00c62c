"""What an agent's model may do in one turn of a conversation."""

from collections.abc import Callable
from typing import Any

from bmad_graph._chat.prompting import wording
from bmad_graph._chat.screen import Screen
from bmad_graph._chat.setting import Setting
from bmad_graph._engine.discovery.evidence import describe_evidence
from bmad_graph._engine.discovery.graph import build_discovery
from bmad_graph._engine.discovery.handover import as_results
from bmad_graph._engine.host import Host
from bmad_graph._errors import InputError
from bmad_graph._store.events import ModelCalled, Notice
from bmad_graph._text.files import MAX_FILE_BYTES

MAX_ROUNDS_A_TURN = 3
MAX_READS_A_TURN = 6
MAX_READ_CHARACTERS = 40_000


def declarations(*, can_discover: bool) -> list[dict[str, Any]]:
    tools = {name: tool for name, tool in wording("tools").items() if can_discover or name != "discover_context"}
    return [{"type": "function", "function": {"name": name, **tool}} for name, tool in tools.items()]


class ChatTools:
    def __init__(
        self,
        setting: Setting,
        host: Host,
        screen: Screen,
        emit: Callable[[ModelCalled | Notice], None],
        require_allowance: Callable[[], None],
    ) -> None:
        self._setting = setting
        self._host = host
        self._screen = screen
        self._emit = emit
        self._require_allowance = require_allowance
        self._rounds_left = min(MAX_ROUNDS_A_TURN, setting.settings.max_discovery_rounds)
        self._reads_left = MAX_READS_A_TURN

    def discover_context(self, request: str) -> str:
        if not self._rounds_left:
            raise InputError("limit", wording("remarks")["no_lookups_left"])
        self._rounds_left -= 1
        self._require_allowance()
        self._screen.note(f"Looking up: {request[:200]}")
        sources, results = self._host.sources, None
        known_troubles = sources.troubles
        sources.catalogs.refresh(stop=self._host.cancelled)
        graph = build_discovery(self._host)
        for mode, chunk in graph.stream({"discovery_query": request}, stream_mode=["custom", "values"]):
            assert isinstance(chunk, dict)
            if mode == "values":
                results = chunk.get("discovery_results")
            elif chunk["type"] == "model_called":
                self._emit(ModelCalled.model_validate(chunk))
                self._require_allowance()
            elif chunk["type"] == "notice":
                self._emit(Notice.model_validate(chunk))
        for trouble in sources.troubles:
            if trouble not in known_troubles:
                self._screen.note(trouble)
        found = as_results(request, results)
        names = [*(table["full_name"] for table in found["tables"]), *found["files"]]
        self._screen.note(f"Found: {', '.join(names) or 'no table or file'}")
        return describe_evidence(found)

    def read_file(self, path: str, start_line: int = 1) -> str:
        if not self._reads_left:
            raise InputError("limit", wording("remarks")["no_lookups_left"])
        self._reads_left -= 1
        if not path.isprintable():
            raise InputError("unreadable_file", "That is not a valid path.")
        lines, first = self._setting.read(path, MAX_FILE_BYTES).splitlines(), max(start_line, 1)
        self._screen.note(f"Read: {path}")
        text = "\n".join(lines[first - 1 :])
        if len(text) <= MAX_READ_CHARACTERS:
            return text or "(empty)"
        part = text[:MAX_READ_CHARACTERS].rpartition("\n")[0] or text[:MAX_READ_CHARACTERS]
        following = first + part.count("\n") + 1
        return f"{part}\n{wording('remarks')['more_lines'].format(total=len(lines), line=following)}"
