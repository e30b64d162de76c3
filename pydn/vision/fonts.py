"""Turning text into pixels, and finding a font that has its script."""

import logging
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pydn.errors import PydnError, argument
from pydn.vision.font_files import check_font_file, fonts_with
from pydn.vision.opencv import can_open, opencv

log = logging.getLogger(__name__)

# How much of each pixel is ink, from 0 to 255.
Ink = NDArray[np.uint8]

# A line of text, in units of the font's size.
_LINE_HEIGHT, _BASELINE, _MARGIN = 1.45, 1.08, 0.3
_MEDIUM_WEIGHT = 500


class Font(Protocol):
    def covers(self, text: str) -> bool:
        """Return whether there is a glyph for every character."""

    def render(self, text: str, size: int) -> Ink:
        """Draw one line of text, `size` pixels to the em, with a margin around it."""


class StrokeFont:
    """The ASCII Hershey font, which is all that OpenCV 4 has."""

    def covers(self, text: str) -> bool:
        return text.isascii() and text.isprintable()

    def render(self, text: str, size: int) -> Ink:
        cv2 = opencv()
        face, scale, thickness = cv2.FONT_HERSHEY_SIMPLEX, size / 30, max(1, round(size / 13))
        (width, _), _ = cv2.getTextSize(text, face, scale, thickness)
        ink, origin = _blank_line(width, size)
        cv2.putText(ink, text, origin, face, scale, 255, thickness, cv2.LINE_AA)
        return ink


class OutlineFont:
    """A font file, or OpenCV 5's built-in font. The latter also supplies the glyphs that a file lacks."""

    def __init__(self, path: Path | None = None) -> None:
        self._face = opencv().FontFace("sans")
        if path is None:
            return
        check_font_file(path)
        if not (can_open(path) and self._face.set(str(path))):
            raise PydnError("OpenCV cannot open this font", path=path, fix="Give it a plain ASCII path.")

    def covers(self, text: str) -> bool:
        return all(self._has_glyph(character) for character in set(text))

    def render(self, text: str, size: int) -> Ink:
        cv2 = opencv()
        _, _, width, _ = cv2.getTextSize((0, 0), text, (0, 0), self._face, size, _MEDIUM_WEIGHT)
        ink, origin = _blank_line(width, size)
        cv2.putText(ink, text, origin, 255, self._face, size, _MEDIUM_WEIGHT)
        return ink

    def _has_glyph(self, character: str) -> bool:
        """Look at the ink, since OpenCV draws a missing glyph as "?", and a bitmap glyph as nothing."""
        if character == "?" or unicodedata.category(character) in ("Zs", "Cf"):
            return True
        if not character.isprintable():
            return False
        ink = self.render(character, 16)
        return bool(ink.any()) and not np.array_equal(ink, self.render("?", 16))


class Fonts:
    """The fonts on offer, in order: the user's, the built-in one, and the system's."""

    def __init__(self, preferred: Path | None = None) -> None:
        self.can_load_files = hasattr(opencv(), "FontFace")
        self.built_in: Font = OutlineFont() if self.can_load_files else StrokeFont()
        self._loaded = [self.built_in]
        self._scripts_not_found: set[frozenset[str]] = set()
        if preferred and self.can_load_files:
            self._loaded.insert(0, OutlineFont(preferred))
        elif preferred:
            check_font_file(preferred)
            message = "%s: %s needs OpenCV 5, so the built-in font is used."
            log.warning(message, preferred, argument("font", None))

    def covering(self, text: str) -> Font | None:
        """Return the first font that can draw `text`."""
        return next((font for font in self._loaded if font.covers(text)), None) or self._search(text)

    def _search(self, text: str) -> Font | None:
        # Opening every font can take seconds, so a search that failed is not repeated for the same scripts.
        scripts = frozenset(unicodedata.name(character, "").partition(" ")[0] for character in text)
        if not self.can_load_files or scripts in self._scripts_not_found:
            return None
        lacking = {character for character in text if not self.built_in.covers(character)}
        for path, found in fonts_with(lacking):
            with suppress(PydnError):
                if found == lacking and (font := OutlineFont(path)).covers(text):
                    self._loaded.append(font)
                    return font
        self._scripts_not_found.add(scripts)
        return None


def _blank_line(text_width: int, size: int) -> tuple[Ink, tuple[int, int]]:
    """Return room for a line of text, and the point where its baseline starts."""
    margin = round(_MARGIN * size)
    ink = np.zeros((round(_LINE_HEIGHT * size), text_width + 2 * margin), np.uint8)
    return ink, (margin, round(_BASELINE * size))
