"""Where pydn keeps what it can fetch or compile again."""

import os
from contextlib import suppress
from pathlib import Path

from pydn.errors import PydnError


def cache_folder() -> Path:
    """Return the user's cache folder for pydn, which `PYDN_CACHE` overrides. It may not exist yet."""
    if override := os.environ.get("PYDN_CACHE"):
        return Path(override)
    from platformdirs import user_cache_path

    with suppress(RuntimeError):
        if (folder := user_cache_path("pydn", appauthor=False)).is_absolute():  # or else it starts with ~
            return folder
    raise PydnError(
        "this user has no home folder for a cache", fix="Set PYDN_CACHE to a folder that you can write to."
    )
