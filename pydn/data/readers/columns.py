"""What the columns of a table of boxes hold, by their headings."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple


class Layout(Enum):
    """What the numbers of a box are."""

    POINTS = auto()  # x y x y ...
    CORNER_AND_SIZE = auto()
    CENTRE_AND_SIZE = auto()


class Columns(NamedTuple):
    """The positions of a table's columns."""

    box: tuple[int, ...]  # one for each number, or one that holds them all
    layout: Layout
    doubt: str | None  # if the headings leave the layout open, how to say it
    named: dict[str, int]  # for those keys of _HEADINGS that the table has
    unknown: list[int]


# Headings are compared in lower-case letters and digits alone. The likeliest comes first.
_HEADINGS = {
    "image": "filename imagepath filepath imagename imagefilename imagefile imgname imgpath fname image img"
    " path file imageid imgid frame patientid id name",
    "class": "class classname label labelname category categoryname labels classes cls name classid labelid"
    " categoryid",
    "width": "imagewidth imgwidth width",
    "height": "imageheight imgheight height",
    "side": "split set subset",
    "crowd": "iscrowd isgroupof",
    "difficult": "difficult",
    "score": "confidence score conf",
    "source": "source",
}
_BOX_PREFIXES = ("bbox", "box", "bb", "roi", "")
_POINTS = (
    "x1 y1 x2 y2 x3 y3 x4 y4",
    "xmin ymin xmax ymax",
    "minx miny maxx maxy",
    "x0 y0 x1 y1",
    "x1 y1 x2 y2",
    "xtl ytl xbr ybr",
    "left top right bottom",
)
_CORNERS = ("xmin ymin", "left top", "x1 y1")
_CENTRES = ("xcenter ycenter", "xcentre ycentre", "centerx centery", "centrex centrey", "cx cy", "xc yc")
_SIZES = ("w h", "width height")


def columns_of(cells: Sequence[str]) -> Columns | None:
    """Return the columns that a row names, or None if it is not the header of a table of boxes."""
    headings = [re.sub(r"[^a-z0-9]", "", cell.lower()) for cell in cells]
    for names, layout, doubt in _layouts():
        for prefix in _BOX_PREFIXES:
            wanted = [prefix + name for name in names.split()]
            if set(wanted) <= set(headings):
                return _with_others(headings, tuple(map(headings.index, wanted)), layout, doubt)
    return None


def _layouts() -> Iterator[tuple[str, Layout, str | None]]:
    """Yield the headings of each way to give a box, the most explicit first."""
    for names in _POINTS:
        yield names, Layout.POINTS, None
    for size in _SIZES:
        for corner in _CORNERS:
            yield f"{corner} {size}", Layout.CORNER_AND_SIZE, None
        for centre in _CENTRES:
            yield f"{centre} {size}", Layout.CENTRE_AND_SIZE, None
    for size in _SIZES:
        doubt = "Head the columns of x and y `xmin` and `ymin`, or `x_center` and `y_center`."
        yield f"x y {size}", Layout.CORNER_AND_SIZE, doubt
    yield "xyxy", Layout.POINTS, None
    yield "xywh", Layout.CORNER_AND_SIZE, None
    yield "cxcywh", Layout.CENTRE_AND_SIZE, None
    yield "bbox", Layout.CORNER_AND_SIZE, "Head the column of boxes `xywh`, `xyxy` or `cxcywh`."


def _with_others(headings: list[str], box: tuple[int, ...], layout: Layout, doubt: str | None) -> Columns:
    free = {heading: i for i, heading in reversed(list(enumerate(headings))) if i not in box}
    named = {}
    for key, names in _HEADINGS.items():
        if heading := next((name for name in names.split() if name in free), None):
            named[key] = free.pop(heading)
    known = {name for names in _HEADINGS.values() for name in names.split()}
    unknown = sorted(position for heading, position in free.items() if heading not in known)
    return Columns(box, layout, doubt, named, unknown)
