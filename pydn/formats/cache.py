"""Where pydn keeps what it can fetch or compile again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """The user's cache folder for pydn, which `PYDN_CACHE` overrides. It may not exist yet."""
    if override := os.environ.get("PYDN_CACHE"):
        return Path(override)
    from platformdirs import user_cache_path

    return user_cache_path("pydn", appauthor=False)
