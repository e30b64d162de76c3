"""Showing an image in a window, where there can be one."""

import os
import subprocess
import sys
from contextlib import closing, suppress
from functools import cache

from pydn.vision.images import ByteImage
from pydn.vision.opencv import opencv

_WINDOW = "pydn"
_ALWAYS_DESKTOP = ("win32", "darwin")
# OpenCV cannot ask for the screen's size. This fits a 1366x768 laptop, and the user can enlarge it.
_MAX_WIDTH, _MAX_HEIGHT = 1280, 680
_ESCAPE, _NO_KEY = 27, -1
_POLL_MILLISECONDS = 50
_TRIAL_SECONDS = 10
_TRIAL = """
import sys
sys.path = [folder for folder in sys.path if folder]  # no module of the working directory
import resource, cv2
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
cv2.namedWindow("pydn")
"""


@cache
def has_display() -> bool:
    """Return whether a window can open."""
    return has_desktop() and _has_toolkit() and (sys.platform in _ALWAYS_DESKTOP or _trial_window_opens())


def has_desktop() -> bool:
    """Return whether there is a screen for other programs, such as a browser."""
    named = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return sys.platform in _ALWAYS_DESKTOP or bool(named)


class ImageWindow:
    """A window, which opens with its first image. Only the main thread may use it."""

    def __init__(self, title: str) -> None:
        self._title = title.encode(errors="replace").decode()  # a name that is not Unicode would crash OpenCV
        self._has_opened = self._is_dismissed = False

    def show(self, image: ByteImage) -> None:
        cv2 = opencv()
        if self._is_dismissed:
            return
        if not self._has_opened:
            cv2.namedWindow(_WINDOW, cv2.WINDOW_NORMAL | cv2.WINDOW_KEEPRATIO | cv2.WINDOW_GUI_NORMAL)
            cv2.setWindowTitle(_WINDOW, self._title)
        cv2.imshow(_WINDOW, cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
        if not self._has_opened:
            height, width, _ = image.shape
            scale = min(1, _MAX_WIDTH / width, _MAX_HEIGHT / height)
            cv2.resizeWindow(_WINDOW, max(1, round(width * scale)), max(1, round(height * scale)))
        self._has_opened = True

    def is_dismissed(self) -> bool:
        """Return whether it has been closed, or Esc pressed. Asking also lets it repaint."""
        if self._has_opened and not self._is_dismissed:
            self._is_dismissed = opencv().waitKey(1) == _ESCAPE or not _is_open()
        return self._is_dismissed

    def close(self) -> None:
        cv2 = opencv()
        with suppress(cv2.error):
            cv2.destroyWindow(_WINDOW)
            # The window goes only once its events are handled.
            cv2.waitKey(1)


def show(title: str, image: ByteImage) -> bool:
    """Show the image until a key is pressed or the window is closed. False means that the key was Esc."""
    with closing(ImageWindow(title)) as window:
        window.show(image)
        return _wait_for_key() != _ESCAPE


def _has_toolkit() -> bool:
    return bool(opencv().currentUIFramework())


def _trial_window_opens() -> bool:
    """Try a window in a child, since Qt aborts if the display refuses it or a library is missing."""
    command = [sys.executable, "-c", _TRIAL]
    try:
        trial = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TRIAL_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return trial.returncode == 0


def _wait_for_key() -> int:
    """Wait in short turns, since one long wait would notice neither Ctrl-C nor the window closing."""
    key = _NO_KEY
    while key == _NO_KEY and _is_open():
        key = opencv().waitKey(_POLL_MILLISECONDS)
    return key


def _is_open() -> bool:
    cv2 = opencv()
    try:
        # A toolkit that cannot tell answers -1.
        return cv2.getWindowProperty(_WINDOW, cv2.WND_PROP_VISIBLE) != 0
    except cv2.error:
        return False
