"""Full paths of another machine, as in a project that was copied from Colab or Windows."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path, PureWindowsPath

from pydn.files.reading import exists, identity, spellings


def is_foreign(written: str) -> bool:
    """Whether it is a full path, of any system, into a folder that is not here."""
    path = spellings(written)[-1]
    return bool(PureWindowsPath(path).anchor) and not exists(path.parent)


def relocated(lines: Sequence[str], paths: Sequence[Path], origin: Path) -> list[Path]:
    """The `paths` that the lines of the file `origin` were taken for, with foreign ones found beside it.

    A foreign folder is the one here whose path is an end of its own, and which has some of its files. If
    there are two such, or one would serve for two, nothing is guessed.
    """
    folders: defaultdict[PureWindowsPath, dict[int, str]] = defaultdict(dict)
    for position, (line, path) in enumerate(zip(lines, paths, strict=True)):
        if not exists(path) and is_foreign(line):
            written = PureWindowsPath(spellings(line)[-1])
            folders[written.parent][position] = written.name
    places = {folder: _place(folder, names.values(), origin.parent) for folder, names in folders.items()}
    uses, found = Counter(places.values()), list(paths)
    moves = {folder: place for folder, place in places.items() if place and uses[place] == 1}
    for folder, place in moves.items():
        for position, name in folders[folder].items():
            found[position] = place / name
    return found


def _place(folder: PureWindowsPath, names: Collection[str], start: Path) -> Path | None:
    parts = folder.parts[1:]
    ends = (start.joinpath(*parts[first:]) for first in range(len(parts) + 1))
    fitting = {
        identity(end): end for end in filter(exists, ends) if any(exists(end / name) for name in names)
    }
    return fitting.popitem()[1] if len(fitting) == 1 else None
