"""OpenCV, imported on first use, because the import is slow and fails on many servers."""

import ctypes
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType

from pydn.errors import PydnError

_SILENT = 0
_SHARED_WITH_PYAV = ("libxcb-shm-", "libxcb-shape-", "libxcb-xfixes-")


@cache
def opencv() -> ModuleType:
    """Return the `cv2` module, with its log switched off unless OPENCV_LOG_LEVEL asks for it."""
    try:
        import cv2
    except ImportError as error:
        raise PydnError(f"cannot load OpenCV: {error}", fix=_fix(error)) from error
    _prefer_own_window_libraries(Path(cv2.__file__).parents[1])
    if "OPENCV_LOG_LEVEL" not in os.environ:
        # Older 4.x releases have setLogLevel at the top level.
        getattr(cv2.utils, "logging", cv2).setLogLevel(_SILENT)
    return cv2


def can_open(path: Path) -> bool:
    """Return whether OpenCV takes this path. One that is not Unicode would crash it."""
    return not re.search("[\ud800-\udfff]", str(path))


def _prefer_own_window_libraries(packages: Path) -> None:
    """Keep PyAV from hanging OpenCV's first window on Linux, whichever of the two is imported first.

    Both wheels hold these libraries under the same names, but PyAV's copies are tied to a libxcb of its own.
    Global symbols are found before any others, so Qt gets OpenCV's copies when it loads.
    """
    for library in packages.glob("opencv*.libs/libxcb-*"):
        if library.name.startswith(_SHARED_WITH_PYAV):
            with suppress(OSError):
                ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)


def _fix(error: ImportError) -> str:
    if "shared object" in str(error):
        return (
            "Install the build that needs no desktop libraries: `pip uninstall -y opencv-python && "
            "pip install --force-reinstall --no-deps opencv-python-headless`. "
            "Or, to keep windows, install the libraries: `apt install libgl1 libglib2.0-0`."
        )
    return "Run `pip install --force-reinstall --no-deps opencv-python`."
