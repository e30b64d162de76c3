"""The generated networks in cfg/ are up to date, and are the published ones."""

import subprocess
import sys
from pathlib import Path

import pytest

from pydn.formats.cfg import read_cfg

ROOT = Path(__file__).parents[1]
FORKS = {
    "darknet": "pjreddie",
    "darknet19": "pjreddie",
    "yolov3-tiny": "alexeyab",
    "yolov3": "alexeyab",
    "yolov4-tiny": "alexeyab",
    "yolov4": "alexeyab",
    "yolov7-tiny": "alexeyab",
}
OWN = ["large-detector", "pretrained-detector", "small-detector", "starter"]
OWN += ["pretrained-classifier", "self-check"]


def meaning(key, text, layer):
    """A value regardless of its spelling: `.1` is `0.1`, and a reference is the layer it points to."""
    try:
        numbers = [float(item) for item in text.split(",")]
    except ValueError:
        return text
    if key in ("layers", "from"):
        return [layer + number if number < 0 else number for number in numbers]
    return numbers


def network(path):
    # Some stock files are saved with batch=1 for testing; those in cfg/ are all ready to train.
    ignored = ("batch", "subdivisions")
    return [
        (
            section.name,
            {
                key: meaning(key, option.value, layer)
                for key, option in section.options.items()
                if key not in ignored
            },
        )
        for layer, section in enumerate(read_cfg(path), start=-1)
    ]


def test_committed_files_are_what_the_script_writes(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/make_cfgs.py", tmp_path], check=True)
    written = {path.stem: path.read_bytes() for path in tmp_path.iterdir()}
    assert written == {name: (ROOT / f"cfg/{name}.cfg").read_bytes() for name in [*FORKS, *OWN]}


@pytest.mark.parametrize(("name", "fork"), FORKS.items())
def test_same_network_as_the_stock_file(corpus, name, fork):
    assert network(ROOT / f"cfg/{name}.cfg") == network(corpus / f"cfgs/{fork}/{name}.cfg")
