import runpy
import shutil
from pathlib import Path

import pytest

from pydn.models.bundled import bundled

ROOT = Path(__file__).resolve().parents[2]


def test_found_in_a_checkout_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert bundled("cfg/coco.data") == ROOT / "cfg/coco.data"
    assert bundled(Path("./data/coco.names")) == ROOT / "data/coco.names"


def test_found_in_an_install(tmp_path):
    package = tmp_path.resolve() / "pydn"
    shutil.copytree(ROOT / "pydn/models", package / "models")
    shutil.copytree(ROOT / "cfg", package / "bundled/cfg")
    installed = runpy.run_path(str(package / "models/bundled.py"))["bundled"]
    assert installed("cfg/coco.data") == package / "bundled/cfg/coco.data"


@pytest.mark.parametrize(
    "relative",
    ["", "cfg", "cfg/absent.cfg", "pyproject.toml", "cfg/../pyproject.toml", "cfg/\0", "cfg/" + "x" * 300],
    ids=lambda relative: relative[:24],
)
def test_nothing_else_is_found(relative):
    assert bundled(relative) is None


def test_an_absolute_path_is_not_a_bundled_name():
    assert bundled(ROOT / "cfg/coco.data") is None
