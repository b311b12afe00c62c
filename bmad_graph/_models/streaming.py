"""A reply read piece by piece, for a person to watch. It is still judged whole, and as strictly as any other."""

import json
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from langchain_core.exceptions import IncompleteStreamError
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, message_chunk_to_message
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.messages.tool import invalid_tool_call
from langchain_core.runnables import Runnable
from pydantic_core import from_json

from bmad_graph._models.endings import ending_of

# The argument in which the planner's writing tool takes a section.
_SHOWN_ARGUMENT = "content"


def read_stream(
    model: Runnable[LanguageModelInput, AIMessage],
    messages: Sequence[BaseMessage],
    on_text: Callable[[str], None],
    cancelled: threading.Event,
) -> AIMessage:
    """`on_text` gets all the text so far. Raises IncompleteStreamError unless the provider says that it has ended."""
    pieces: list[AIMessageChunk] = []
    preview = _Preview()
    try:
        for piece in model.stream(list(messages)):
            if not isinstance(piece, AIMessageChunk):
                return piece  # The model does not stream.
            if cancelled.is_set():
                raise IncompleteStreamError("Cancelled.")
            pieces.append(piece)
            on_text(preview.extended(piece))
    except Exception as error:
        if not pieces:
            raise
        raise IncompleteStreamError(raw_message=_joined(pieces)) from error
    message = _joined(pieces)
    if not message.response_metadata.get("finish_reason") and ending_of(message) != "refused":
        raise IncompleteStreamError(raw_message=message)
    return message


def _joined(pieces: list[AIMessageChunk]) -> AIMessage:
    whole = add_ai_message_chunks(*pieces)
    # Joining adds up what a server repeats: two finish reasons would make "lengthlength", and totals would double.
    for piece in pieces:
        whole.response_metadata |= {
            key: value for key, value in piece.response_metadata.items() if value and isinstance(value, str)
        }
        # Gemini's client has turned its running totals into differences already.
        if piece.usage_metadata and whole.response_metadata.get("model_provider") != "google_genai":
            whole.usage_metadata = piece.usage_metadata
    # LangChain closes unfinished JSON by itself, which would make half a section look whole.
    if broken := [call for call in whole.tool_call_chunks if not _is_json(call["args"] or "{}")]:
        whole.tool_calls = []
        whole.invalid_tool_calls = [invalid_tool_call(name=c["name"], args=c["args"], id=c["id"]) for c in broken]
    message = message_chunk_to_message(whole)
    assert isinstance(message, AIMessage)
    return message


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except ValueError:
        return False
    return True


class _Preview:
    def __init__(self) -> None:
        self._prose = ""
        self._arguments: list[str] = []
        self._sections: dict[int, str] = {}

    def extended(self, piece: AIMessageChunk) -> str:
        self._prose += piece.text
        for call in piece.tool_call_chunks:
            if call["name"] or not self._arguments:
                self._arguments.append("")
            self._arguments[-1] += call["args"] or ""
            with suppress(ValueError, KeyError, TypeError):
                so_far = from_json(self._arguments[-1], allow_partial="trailing-strings")
                self._sections[len(self._arguments)] = str(so_far[_SHOWN_ARGUMENT])
        return "\n\n".join(filter(None, (self._prose, *self._sections.values())))
