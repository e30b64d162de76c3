"""Finding the system's font files, and telling a font file from any other."""

import os
import struct
import sys
from pathlib import Path

from pydn.errors import PydnError
from pydn.formats.files import reading
from pydn.formats.text import refuse_web_page

_FONT_SUFFIXES = (".ttf", ".otf", ".ttc", ".otc")
_ORNATE_STYLES = ("italic", "oblique", "thin", "light", "black", "bold", "condensed", "serif", "mono")


def system_fonts() -> list[Path]:
    """The installed font files, the plainest first."""
    files = (path for folder in _font_folders() for path in folder.rglob("*"))
    fonts = (path for path in files if path.suffix.lower() in _FONT_SUFFIXES)
    # Apple's LastResort has a placeholder for every character.
    return sorted((path for path in fonts if path.stem != "LastResort"), key=_plainest_first)


def check_font_file(path: Path) -> None:
    """OpenCV accepts any file as a font, and then draws nothing or uses its own."""
    with reading(path, "a font") as file:
        head = file.read(4096)
        refuse_web_page(head, path, "a font")
        if head.startswith(b"ttcf"):
            # OpenCV uses the first font of a collection.
            file.seek(int.from_bytes(head[12:16]))
            head = file.read(4096)
        length = file.seek(0, os.SEEK_END)
    if not head.startswith((b"\0\1\0\0", b"OTTO", b"true")):
        raise PydnError(
            "this is not a TrueType or OpenType font", path=path, fix="Use a .ttf, .otf or .ttc file."
        )
    entries = range(12, 12 + 16 * int.from_bytes(head[4:6]), 16)
    if entries.stop > len(head) or any(sum(struct.unpack_from(">8xII", head, at)) > length for at in entries):
        raise PydnError("this font file is cut short", path=path)


def _font_folders() -> list[Path]:
    if sys.platform == "win32":
        folders = [r"%WINDIR%\Fonts", r"%LOCALAPPDATA%\Microsoft\Windows\Fonts"]
    elif sys.platform == "darwin":
        folders = ["/System/Library/Fonts", "/Library/Fonts", "$HOME/Library/Fonts"]
    else:
        folders = ["/usr/share/fonts", "/usr/local/share/fonts", "$HOME/.local/share/fonts", "$HOME/.fonts"]
    return [Path(os.path.expandvars(folder)) for folder in folders]


def _plainest_first(path: Path) -> tuple[int, bool, Path]:
    name = path.stem.lower()
    return sum(style in name for style in _ORNATE_STYLES), "sans" not in name, path
