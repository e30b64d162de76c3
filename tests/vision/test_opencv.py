import subprocess
import sys

import pytest

from pydn.errors import PydnError
from pydn.vision.opencv import opencv

IMPORT_ALL = """
import importlib, pkgutil, sys, pydn.vision
for module in pkgutil.iter_modules(pydn.vision.__path__):
    importlib.import_module(f"pydn.vision.{module.name}")
print("pydn.vision.drawing" in sys.modules, "cv2" in sys.modules)
"""


def test_importing_the_package_does_not_import_opencv():
    assert subprocess.check_output([sys.executable, "-c", IMPORT_ALL], text=True).split() == ["True", "False"]


@pytest.mark.parametrize(
    ("failure", "fix"),
    [
        ("libGL.so.1: cannot open shared object file", "opencv-python-headless"),
        ("No module named 'cv2'", "pip install .* opencv-python`"),
    ],
)
def test_a_failed_import_says_how_to_fix_it(tmp_path, monkeypatch, failure, fix):
    (tmp_path / "cv2.py").write_text(f"raise ImportError({failure!r})")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cv2", raising=False)
    with pytest.raises(PydnError, match=f"{failure}.*{fix}"):
        opencv.__wrapped__()
