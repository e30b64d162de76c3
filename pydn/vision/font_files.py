"""Finding the installed fonts that have some characters, and telling a font file from any other."""

import io
from collections.abc import Iterator, Set
from contextlib import suppress
from pathlib import Path

from pydn.errors import PydnError
from pydn.files.reading import reading
from pydn.files.text import refuse_web_page

_ORNATE_STYLES = ("italic", "oblique", "thin", "light", "black", "bold", "condensed", "serif", "mono")


def fonts_with(characters: Set[str]) -> Iterator[tuple[Path, set[str]]]:
    """Yield each installed font that has any of the characters, with those that it has, the plainest first.

    The fonts are listed anew, since Matplotlib's cached list would miss one that has just been installed.
    """
    from matplotlib.font_manager import findSystemFonts
    from matplotlib.ft2font import FT2Font

    for path in sorted(map(Path, findSystemFonts()), key=_plainest_first):
        try:
            font = FT2Font(str(path))
        except (OSError, RuntimeError, TypeError, ValueError):
            continue
        found = {character for character in characters if font.get_char_index(ord(character))}
        # Apple's LastResort has a placeholder for every character.
        if found and font.scalable and "LastResort" not in path.stem:
            yield path, found


def check_font_file(path: Path) -> None:
    """Refuse a file that is no font. OpenCV would accept it, and then draw nothing or use its own."""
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


def _plainest_first(path: Path) -> tuple[int, bool, Path]:
    name = path.stem.lower()
    return sum(style in name for style in _ORNATE_STYLES), "sans" not in name, path
