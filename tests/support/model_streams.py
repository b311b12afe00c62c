"""A whole reply of the scripted server, cut into the events that each protocol streams."""

PIECE_LENGTH = 24


def _pieces(text):
    return [text[start : start + PIECE_LENGTH] for start in range(0, len(text), PIECE_LENGTH)]


def gemini_events(whole, _body):
    """Text comes in pieces and each call whole. Usage is a running total, and the last event has an empty text."""
    if "candidates" not in whole:
        return [whole]
    (candidate,), usage = whole["candidates"], whole["usageMetadata"]
    parts = []
    for part in candidate["content"]["parts"]:
        parts += [{"text": piece} for piece in _pieces(part["text"])] if "text" in part else [part]
    early = usage | {"candidatesTokenCount": 0, "totalTokenCount": usage["promptTokenCount"]}
    events = [
        whole | {"candidates": [{"content": {"role": "model", "parts": [part]}}], "usageMetadata": early}
        for part in parts
    ]
    return [*events, whole | {"candidates": [candidate | {"content": {"role": "model", "parts": [{"text": ""}]}}]}]


def openai_events(whole, body):
    """Arguments come in pieces too. Usage follows the finish reason, and only if it was asked for."""
    (choice,) = whole["choices"]
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(choice["message"]["content"] or ""))]
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        function = call["function"]
        deltas.append({"tool_calls": [call | {"index": index, "function": function | {"arguments": ""}}]})
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
            for piece in _pieces(function["arguments"])
        ]
    choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": choice["finish_reason"]}]
    events = [whole | {"choices": [{"index": 0, **each}], "usage": None} for each in choices]
    usage = [whole | {"choices": []}] if body.get("stream_options", {}).get("include_usage") else []
    return [*events, *usage, "[DONE]"]
