"""How an error leaves a run: failed, blocked, interrupted, or waiting for a higher limit."""

from typing import Any

from bmad_graph._errors import BmadError

_PAUSES = ("token_limit", "cost_limit", "model_rate_limited")


def how_it_stopped(error: Exception, step: str | None) -> dict[str, Any]:
    """The fields of a result that say so."""
    fault = _describe_error(error)
    if fault["code"] == "cancelled":
        return {"status": "interrupted"}
    if fault["code"] in _PAUSES:
        question = {"id": fault["code"], "kind": "limit", "step": step, "text": fault["message"]}
        return {"status": "waiting", "question": {**question, "options": []}}
    return {"status": "blocked" if fault["code"] == "blocked" else "failed", "error": fault}


def _describe_error(error: Exception) -> dict[str, str]:
    if isinstance(error, BmadError):
        return {"code": error.code, "message": error.message}
    if isinstance(error, OSError):
        place = f" ({error.filename})" if error.filename else ""
        return {"code": "file_error", "message": f"{error.strerror}{place}. Free the space or mend the permissions."}
    return {"code": "internal_error", "message": f"{type(error).__name__}: {error}"}
