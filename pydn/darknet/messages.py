"""What the binding prints and logs, all of it at a script's request."""

import logging
import os
from collections.abc import Iterable

from pydn.darknet.boxes import Bbox, as_text
from pydn.darknet.images import AnyPath
from pydn.version import __version__

_log = logging.getLogger("pydn")
_output: logging.Handler = logging.StreamHandler()


def print_detections(detections: Iterable[tuple[str | bytes, str, Bbox]], coordinates: bool = False) -> None:
    """Print detections in darknet's words, in which left_x and top_y are the box's centre."""
    lines = ["", "Objects:"]
    for name, confidence, (x, y, w, h) in detections:
        place = f"    (left_x: {x:.0f}   top_y:  {y:.0f}   width:   {w:.0f}   height:  {h:.0f})"
        lines.append(f"{as_text(name)}: {confidence}%{place if coordinates else ''}")
    print(*lines, sep="\n")  # noqa: T201


def set_verbose(verbose: bool) -> None:
    """Log what pydn does, and not only its notices."""
    _log.setLevel(logging.INFO if verbose else logging.WARNING)
    _log.addHandler(_output)


def set_output_stream(path: AnyPath) -> None:
    """Log to the end of a file, in place of stderr."""
    global _output
    _log.removeHandler(_output)
    _output.close()
    _output = logging.FileHandler(os.fsdecode(path), encoding="utf-8")
    _log.addHandler(_output)


def version_short() -> bytes:
    """Return pydn's version."""
    return __version__.encode()


def version_string() -> bytes:
    """Return pydn's name and version."""
    return b"pydn " + version_short()


def show_version_info() -> None:
    """Print pydn's name and version."""
    print(version_string().decode())  # noqa: T201
