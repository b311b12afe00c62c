"""Loading Gemini's client without the SDK's Interactions API, which is unused, and a third of the start-up."""

import sys
from contextlib import suppress
from importlib import import_module
from threading import Lock

_INTERACTIONS = "google.genai._gaos"

_is_our_process = False
_guard = Lock()


def claim_process() -> None:
    """For the command line alone. A program that embeds us may want that API for itself."""
    global _is_our_process
    _is_our_process = True


def load_gemini_library() -> None:
    """The library has a fallback for an SDK without that part. If it fails, the usual import follows."""
    with _guard:
        if not _is_our_process or "langchain_google_genai" in sys.modules:
            return
        import_module("google.genai")
        if _INTERACTIONS not in sys.modules:
            sys.modules[_INTERACTIONS] = None  # type: ignore[assignment]
            try:
                with suppress(ImportError):
                    import_module("langchain_google_genai")
            finally:
                del sys.modules[_INTERACTIONS]
