"""Takes credentials out of a service's error text, which is stored with the run."""

import os
import re
from collections.abc import Iterable

_HIDDEN = "[hidden]"
_SHORTEST_SECRET = 6  # Hiding every "1" or "true" would leave nothing to read.
_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL(?!S$)", re.IGNORECASE)
_SECRET_SHAPES = re.compile(
    r"""
      (?<=://) [^/\s]+ (?=@)                          # a user and password in an address
    | (?<=\bBearer\ ) [\w.~+/=-]{8,}
    | (?:(?<=key=)|(?<=token=)) [^\s&'"]+
    | \b(?:sk-|AIza|ya29\.|dapi|eyJ) [\w.*-]{8,}      # OpenAI, Google, Databricks and JWT prefixes
    """,
    re.VERBOSE,
)


def without_credentials(text: str, others: Iterable[str] = ()) -> str:
    """Hides the secrets of the environment, the `others`, and whatever else has the shape of one."""
    secrets = {value.strip() for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)}
    secrets |= set(others)
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, _HIDDEN)
    return _SECRET_SHAPES.sub(_HIDDEN, text)
