"""The rule for the name of an output: its suffix chooses its format, or it is refused."""

import re
from collections.abc import Collection
from pathlib import Path

from pydn.errors import PydnError

_FORMAT = re.compile(r"\.(?!v\d)[a-z][a-z0-9]*")


def format_suffix(path: Path) -> str:
    """The suffix in lower case. The end of a name such as thresh0.5 or run.v2 is no format, and gives ""."""
    suffix = path.suffix.lower()
    return suffix if _FORMAT.fullmatch(suffix) else ""


def checked_suffix(path: Path, known: Collection[str], fix: str) -> str:
    """The suffix of an output that can be written in the `known` formats, or "" if the name asks for none."""
    suffix = format_suffix(path)
    if suffix and suffix not in known:
        raise PydnError(f"this output cannot be written as {suffix}", path=path, fix=fix)
    return suffix
