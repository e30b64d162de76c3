"""mypy accepts the examples in the docs, and knows the types of what they get."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# pandas and ONNX Runtime have no types.
HEADER = '# mypy: disable-error-code="import-untyped"\n'
KNOWN_TYPES = """
from typing_extensions import assert_type
import numpy as np, PIL.Image, pydn

net, paths = pydn.load("starter"), ["a.jpg", "b.jpg"]
assert_type(net.detect("a.jpg"), pydn.Detections)
assert_type(net.detect(PIL.Image.open("a.jpg"))[:2], pydn.Detections)
assert_type(net.detect(np.zeros((4, 4, 3), np.uint8))[0], pydn.Detection)
assert_type(net.detect(paths), list[pydn.Detections])
assert_type(net.classify(b""), list[pydn.Prediction])
assert_type(net.classify(paths), list[list[pydn.Prediction]])
"""


def programs(page):
    """The examples of each section of a page that imports pydn's public names, as one program."""
    for section in page.read_text("utf-8").split("\n## "):
        sessions = re.findall(r"```pycon\n(.*?)```", section, re.DOTALL)
        examples = [
            one.source for session in sessions for one in doctest.DocTestParser().get_examples(session)
        ]
        program = "".join(examples + re.findall(r"```python\n(.*?)```", section, re.DOTALL))
        if re.search(r"^import .*\bpydn\b|^from pydn import", program, re.MULTILINE):
            yield program


def test_mypy_accepts_the_examples(tmp_path):
    """It shares the cache of `mypy`, and takes half a minute where that has never been run."""
    (tmp_path / "known_types.py").write_text(KNOWN_TYPES)
    for page in PAGES:
        for number, program in enumerate(programs(page)):
            (tmp_path / f"{page.stem.replace('-', '_')}_{number}.py").write_text(HEADER + program, "utf-8")
    assert (tmp_path / "api_5.py").exists()
    command = [sys.executable, "-m", "mypy", "--pretty", *tmp_path.glob("*.py")]
    checked = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
