"""Plots in one style. Matplotlib takes half a second to import, so that waits for the first of them."""

import base64
import io
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from pydn.reports.text import legible
from pydn.vision.font_files import fonts_with
from pydn.vision.images import ByteImage

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The start of Matplotlib's petroff10, which was made for readers who are colour-blind too.
BLUE = "#3f90da"
AMBER = "#ffa90e"
RED = "#bd1f01"
GREY = "#94a4a2"
PURPLE = "#832db6"
LINES = [(line, colour) for line in ("-", "--", ":") for colour in (RED, BLUE, AMBER, PURPLE, GREY)]

INK = "#1f2937"
FAINT = "#6b7280"
GRID = "#e5e7eb"

_DPI = 100
_LONGEST_NAME = 28
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name may have dollar signs
    "svg.fonttype": "none",  # text stays text, for the browser's fonts
    "svg.hashsalt": "pydn",
    "figure.constrained_layout.h_pad": 0.1,
    "figure.constrained_layout.w_pad": 0.1,
    "text.color": INK,
    "axes.labelcolor": FAINT,
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": GRID,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "legend.frameon": False,
}

_styling = threading.Lock()  # Matplotlib's style is the whole process's


@contextmanager
def figure(width: int, height: int, names: Iterable[str] = ()) -> Iterator["Figure"]:
    """A figure of so many pixels, to be drawn and rendered in the block. It needs no display.

    `names` are the user's texts in it, for whose scripts it finds fonts.
    """
    from matplotlib import style
    from matplotlib.figure import Figure

    fonts: dict[Any, Any] = {"font.family": _families("".join(names))}
    with _styling, style.context(["default", _STYLE, fonts]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield Figure((width / _DPI, height / _DPI), _DPI, layout="constrained")


def shares(*axes: Any) -> None:
    """Make these axes, such as `plot.yaxis`, run from 0% to 100%."""
    for axis in axes:
        plot: Axes = axis.axes
        (plot.set_xlim if axis is plot.xaxis else plot.set_ylim)(0, 1.01)
        axis.set_major_formatter("{x:.0%}")


def short(name: str) -> str:
    """A name that fits on one line of a legend or a title."""
    name = " ".join(legible(name).split())
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def as_pixels(drawn: "Figure") -> ByteImage:
    """Render a figure as an RGB image."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    pixels, (width, height) = FigureCanvasAgg(drawn).print_to_buffer()  # type: ignore[no-untyped-call]
    return np.frombuffer(pixels, np.uint8).reshape(height, width, 4)[..., :3].copy()


def as_url(drawn: "Figure") -> str:
    """Render a figure as an SVG, for the `src` of an `<img>`."""
    file = io.BytesIO()
    drawn.savefig(file, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"


def _families(text: str) -> list[str]:
    """Matplotlib's own font, and then installed ones for the characters that it lacks."""
    from matplotlib.font_manager import fontManager, get_font

    families = ["sans-serif"]
    own = get_font(fontManager.findfont("DejaVu Sans"))
    lacking = {one for one in text if one.isprintable() and not own.get_char_index(ord(one))}
    for path, found in fonts_with(frozenset(lacking)) if lacking else ():
        if found & lacking:
            if all(font.fname != str(path) for font in fontManager.ttflist):
                fontManager.addfont(path)
            families.append(get_font(path).family_name)
            lacking -= found
        if not lacking:
            break
    return families
