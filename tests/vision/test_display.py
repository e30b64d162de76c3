import shutil
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest

from pydn.vision import display
from pydn.vision.display import has_display, show
from pydn.vision.opencv import opencv

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux names its display")
IMAGE = np.zeros((3400, 2000, 3), np.uint8)


@pytest.fixture
def cv2(monkeypatch):
    """An OpenCV whose window stays open and gets no keys."""
    cv2 = Mock(error=opencv().error, WINDOW_NORMAL=0, WINDOW_KEEPRATIO=0, WINDOW_GUI_NORMAL=16)
    cv2.getWindowProperty.return_value = 1
    cv2.waitKey.return_value = -1
    monkeypatch.setattr(display, "opencv", lambda: cv2)
    return cv2


@on_linux
@pytest.mark.parametrize("name", ["", "stale"])
def test_a_display_that_is_unnamed_or_stale_is_none(monkeypatch, capfd, name):
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setenv("DISPLAY", name)
    assert not has_display.__wrapped__()
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(("toolkit", "expected"), [("QT", True), ("", False)])
def test_a_working_display_also_needs_a_toolkit(cv2, monkeypatch, toolkit, expected):
    monkeypatch.setenv("DISPLAY", "working")
    monkeypatch.setattr(display, "_trial_window_opens", lambda: True)
    cv2.currentUIFramework.return_value = toolkit
    assert has_display.__wrapped__() == expected


@pytest.mark.parametrize(("key", "go_on"), [(ord(" "), True), (27, False)])
def test_only_escape_stops(cv2, key, go_on):
    cv2.waitKey.side_effect = [-1, -1, key, -1]
    assert show("dog.jpg", IMAGE) == go_on
    cv2.resizeWindow.assert_called_once_with("pydn", 400, 680)


def test_closing_the_window_ends_the_wait(cv2):
    for closed in (0, cv2.error()):
        cv2.getWindowProperty.side_effect = [1, closed]
        assert show("dog.jpg", IMAGE)


def test_an_interrupt_closes_the_window(cv2):
    cv2.waitKey.side_effect = [KeyboardInterrupt, -1]
    with pytest.raises(KeyboardInterrupt):
        show("dog.jpg", IMAGE)
    cv2.destroyWindow.assert_called_once()


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="xvfb-run is not installed")
@pytest.mark.parametrize("modules", ["av, cv2", "cv2, av"])
def test_a_window_opens_beside_pyav(modules):
    if not opencv().currentUIFramework():
        pytest.skip("this OpenCV has no windows")
    script = f"""
import {modules}, numpy
from pydn.vision.display import ImageWindow
window = ImageWindow("a")
window.show(numpy.zeros((8, 8, 3), "u1"))
print(window.is_dismissed())
"""
    command = ["xvfb-run", "-a", "timeout", "-s", "KILL", "60", sys.executable, "-c", script]
    assert subprocess.check_output(command, text=True).split() == ["False"]
