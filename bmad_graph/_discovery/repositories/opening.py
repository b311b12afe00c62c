"""Which kind of repository a location names."""

import os
from pathlib import Path

from bmad_graph._discovery.catalogs.opening import path_advice
from bmad_graph._errors import InputError
from bmad_graph._locations import Location, without_password


def check_repository(location: Location) -> Path:
    """Raises InputError if it can't be used. This writes nothing and makes no request."""
    if isinstance(location, str):
        raise InputError("unreadable_repository", f"{without_password(location)} is no folder. Name a local clone.")
    if not os.path.lexists(location):
        advice = path_advice(location, "repo")
        raise InputError("repository_not_found", f"There is no repository at {location}.{advice}")
    try:
        os.scandir(location).close()
    except OSError as error:
        raise InputError(
            "unreadable_repository", f"Cannot list {location}: {error.strerror}. Name a folder that you may read."
        ) from error
    return location
