"""The files that ship with pydn, found from a checkout and from an install alike."""

from pathlib import Path

from pydn.errors import PydnError
from pydn.files.reading import exists

_PACKAGE = Path(__file__).resolve().parents[1]
# The wheel holds these folders in pydn/bundled; a checkout holds them beside the package.
_FOLDERS = ("cfg", "data")
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


def bundled(relative: str | Path) -> Path | None:
    """Where a file such as "cfg/coco.data" is, or None if pydn ships no such file."""
    parts = Path(relative).parts
    if not parts or parts[0] not in _FOLDERS or ".." in parts:
        return None
    path = _ROOT / relative
    return path if exists(path) and path.is_file() else None


def is_bundled(path: Path) -> bool:
    """Whether a file is one that ships with pydn."""
    return path.parent in (_ROOT / folder for folder in _FOLDERS)


def shipped(relative: str) -> Path:
    """The path of a file that pydn itself relies on. If it is missing, the install is broken."""
    path = bundled(relative)
    if path is None:
        raise PydnError(f"this install of pydn lacks its {relative}", fix="Install pydn again.")
    return path
