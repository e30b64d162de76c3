"""An ONNX file as a model at the command line, its cache, its names and its licence."""

import subprocess
import sys
from pathlib import Path

import onnx
import pytest

import pydn
from pydn.errors import PydnError
from tests import onnx_graphs as graphs
from tests.onnx_graphs import LICENSE, NAMES, saved, sketched
from tests.tiny_detector import photo, write_photo


@pytest.fixture
def model():
    write_photo("a.png")
    return saved(sketched(graphs.anchor_free), "best.v2.onnx")


def found(result):
    assert result.status == 0, result.err
    lines = [line for line in result.out.splitlines() if "%" in line]
    assert lines
    return lines


def test_import_writes_files_that_find_the_same(cli, model):
    result = cli("import", model)
    assert result.out.split() == ["best.v2.cfg", "best.v2.weights", "best.v2.names"]
    assert result.err.count(LICENSE) == 1
    assert Path("best.v2.names").read_text().splitlines() == NAMES

    direct = cli("detect", "a.png", model, "-ext_output")
    assert found(direct) == found(cli("detect", "best.v2", "a.png", "-ext_output"))
    assert LICENSE not in direct.err
    assert "exists already" in cli("import", model).err


def test_the_licence_and_the_way_of_seeing_follow_a_model_into_its_export(cli, model):
    assert cli("export", model, "out.onnx").status == 0
    assert {entry.key: entry.value for entry in onnx.load("out.onnx").metadata_props}["license"] == LICENSE
    assert found(cli("detect", "out.onnx", "a.png", "-ext_output")) == found(
        cli("detect", model, "a.png", "-ext_output")
    )
    assert LICENSE in cli("import", "out.onnx").err
    assert "one of the inputs" in cli("export", model, model).err


def test_scoring_timing_and_dreaming(cli, model):
    best = pydn.load(model).detect("a.png")[0]
    x, y, width, height = best.box
    box = (x + width / 2) / 120, (y + height / 2) / 80, width / 120, height / 80
    Path("a.txt").write_text(" ".join(map(str, (0, *box))))
    Path("set.names").write_text(f"{best.name}\n")
    Path("valid.txt").write_text("a.png\n")
    Path("set.data").write_text("classes=1\nnames=set.names\nvalid=valid.txt\n")
    assert "(mAP@0.50) = 1.000000" in cli("detector", "map", "set.data", model).out
    assert "with `pydn new` and -from best.v2.onnx" in cli("detector", "train", "set.data", model).err
    assert "Speed:" in cli("speed", model, 1).out
    assert cli("nightmare", model, "a.png", "-iters", 1, "-octaves", 1).status == 0


def test_a_classifier(cli):
    write_photo("a.png")
    path = saved(sketched(graphs.classifier))
    assert all(name in cli("classify", path, "a.png").out for name in NAMES)
    assert (
        cli("detect", path, "a.png").err.splitlines()[-1].startswith("error: model.onnx: this network is not")
    )


def test_names_are_found_beside_a_model_that_has_none(cli, caplog):
    path = saved(sketched(graphs.yolox, metadata={"names": "['one', 'two']"}))
    assert pydn.load(path).names == ["0", "1", "2"]
    assert "model.onnx: its metadata has 2 names for 3 classes" in caplog.text
    Path("model.names").write_text("a\nb\nc\n")
    assert pydn.load(path).names == ["a", "b", "c"]


@pytest.mark.parametrize("command", ["detect", "import"])
def test_a_pytorch_file_gets_the_line_that_exports_it(cli, command):
    assert "`yolo export model=best.pt format=onnx`" in cli(command, "best.pt").err


def test_a_size_that_does_not_fit_is_blamed_on_the_users_file(model):
    with pytest.raises(PydnError, match=r"^best.v2.onnx: the input size 36x36 does not fit"):
        pydn.load(model, size=(36, 36))


def test_a_model_named_without_its_suffix(cli, model):
    assert "Did you mean best.v2.onnx?" in cli("speed", "best.v2").err


def test_the_second_run_does_not_import_onnx(model, tmp_path):
    script = (
        "import os, sys; os.environ['PYDN_CACHE'] = 'cache'; import pydn;"
        f"pydn.load({model!r}, device='numpy'); print('onnx' in sys.modules)"
    )
    runs = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]
    assert [run.strip() for run in runs] == ["True", "False"]


def test_a_new_export_under_an_old_name_is_converted_anew(model):
    assert pydn.load(model).names == NAMES
    saved(sketched(graphs.anchor_free, metadata={"names": "['x', 'y', 'z']"}), model)
    assert pydn.load(model).names == ["x", "y", "z"]


def test_external_data_is_read_and_watched(model):
    external = {"save_as_external_data": True, "location": "tensors", "size_threshold": 100}
    path = saved(sketched(graphs.anchor_free), **external)
    before = pydn.load(path).detect(photo())
    assert before == pydn.load(model).detect(photo())

    tensors = Path("tensors")
    tensors.write_bytes(bytes(400) + tensors.read_bytes()[400:])
    assert pydn.load(path).detect(photo()) != before
    tensors.unlink()
    with pytest.raises(PydnError, match="not beside it"):
        pydn.load(path)


def test_a_cache_that_is_incomplete_or_cannot_be_written(model):
    before = pydn.load(model).detect(photo())
    for suffix in ("txt", "cfg", "names", "weights"):
        for path in list(Path("cache").rglob(f"*.{suffix}")):
            path.unlink()
        assert pydn.load(model).detect(photo()) == before
    Path("cache").rename("gone")
    Path("cache").write_text("a file is in the way")
    assert pydn.load(model).detect(photo()) == before
