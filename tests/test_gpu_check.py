import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "scripts/gpu-check"


def test_it_says_at_once_all_that_is_missing():
    without_packages = [sys.executable, "-I", "-S"]
    done = subprocess.run([*without_packages, SCRIPT], capture_output=True, text=True, timeout=60)
    lacking = done.stderr.partition(" lacks ")[2].partition(". ")[0].split(", ")
    assert done.returncode == 1
    assert {"cupy", "cv2", "jinja2", "matplotlib", "msgspec", "pytest"} <= set(lacking)
    assert "pip install '.[dev]'" in done.stderr
    assert "no GPU can be used: CuPy is not installed" in done.stderr
