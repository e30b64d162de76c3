"""Finding the system's font files, and telling a font file from any other."""

import io
import os
import sys
from contextlib import suppress
from pathlib import Path

from pydn.errors import PydnError
from pydn.files.reading import reading
from pydn.files.text import refuse_web_page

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
    from PIL import ImageFont

    with reading(path, "a font") as file:
        data = file.read()
    refuse_web_page(data[:4096], path, "a font")
    with suppress(OSError):
        # Pillow also opens web fonts, and a font that is cut off among its glyphs, which loses its name.
        if ImageFont.truetype(io.BytesIO(data)).getname()[0] and not data.startswith(b"wOF"):
            return
    cause = "this is not a TrueType or OpenType font, or it is cut short"
    raise PydnError(cause, path=path, fix="Use a .ttf, .otf or .ttc file.")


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
