from pathlib import Path

import numpy as np
import pytest
from PIL import ImageFont

from pydn.errors import PydnError
from pydn.vision import font_files, fonts
from pydn.vision.fonts import Fonts, OutlineFont
from pydn.vision.opencv import opencv

OPENCV_5 = hasattr(opencv(), "FontFace")
needs_opencv_5 = pytest.mark.skipif(not OPENCV_5, reason="OpenCV 4 cannot load font files")
LATIN_FONT = ImageFont.load_default(10).font_bytes
GREEK = "σκύλος"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The system's only font folder, which holds a Latin font."""
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: list(tmp_path.rglob("*.*")))
    (tmp_path / "latin.ttf").write_bytes(LATIN_FONT)
    return tmp_path


def test_the_built_in_font_knows_what_it_covers():
    font = Fonts().built_in
    assert font.covers("what is it? 50%")
    assert font.covers("пёс café") == OPENCV_5
    assert not any(font.covers(name) for name in ["狗", "いぬ", "बिल्ली", "สุนัข", "dog\0", "\udce9"])


@needs_opencv_5
def test_the_users_font_comes_first(folder):
    chosen = Fonts(folder / "latin.ttf")
    ink = chosen.covering("dog").render("dog", 20)
    assert ink.any()
    assert not np.array_equal(ink, chosen.built_in.render("dog", 20))


@pytest.mark.skipif(OPENCV_5, reason="OpenCV 5 can load font files")
def test_opencv_4_says_that_it_ignores_the_users_font(folder, caplog):
    Fonts(folder / "latin.ttf")
    assert "-font needs OpenCV 5" in caplog.text


@needs_opencv_5
def test_the_search_passes_over_fonts_that_are_broken_or_lack_the_script(folder):
    try:
        greek_font = Path(ImageFont.truetype("DejaVuSans.ttf").path)
    except OSError:
        pytest.skip("DejaVu Sans is not installed")
    (folder / "broken.ttf").write_text("junk")
    (folder / "more").mkdir()
    (folder / "more" / "greek.TTF").write_bytes(greek_font.read_bytes())
    ink = Fonts().covering(GREEK).render(GREEK, 20)
    np.testing.assert_array_equal(ink, OutlineFont(greek_font).render(GREEK, 20))


def test_a_failed_search_is_not_repeated(folder, monkeypatch):
    available = Fonts()
    assert available.covering("狗") is None
    monkeypatch.delattr(fonts, "fonts_with")
    assert available.covering("猫") is None


def test_plain_system_fonts_come_first(folder):
    for name in ["A-BoldItalic.otf", "B-Bold.ttc", "ZSans.ttf", "LastResort.otf"]:
        (folder / name).write_bytes(LATIN_FONT)
    names = [path.name for path, _ in font_files.fonts_with({"a", "狗"})]
    assert names == ["ZSans.ttf", "latin.ttf", "B-Bold.ttc", "A-BoldItalic.otf"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a TrueType"),
        (b"some text", "not a TrueType"),
        (b"ttcf" + b"\xff" * 20, "not a TrueType"),
        (b"<html>", "web page"),
        (LATIN_FONT[:30], "cut short"),
        (LATIN_FONT[: len(LATIN_FONT) // 2], "cut short"),
    ],
    ids=["empty", "text", "collection", "web page", "no tables", "half"],
)
def test_a_bad_font_file_is_an_error(tmp_path, data, cause):
    (tmp_path / "font.ttf").write_bytes(data)
    with pytest.raises(PydnError, match=cause):
        Fonts(tmp_path / "font.ttf")
