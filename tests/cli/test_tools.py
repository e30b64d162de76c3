import struct
from pathlib import Path

import cv2
import numpy as np
import pytest

import pydn
from pydn.backends.reference import Backend
from tests import tiny_detector
from tests.networks import make, scrambled

IMAGE = "width=6 height=6 channels=3"
NORM = "batch_normalize=1"
NETWORKS = {
    "grouped": f"conv filters=4 size=3 {NORM} | conv filters=4 groups=2 {NORM} | conv filters=4 "
    f"| connected output=3 {NORM}",
    "shared": f"conv filters=4 cbn=1 | conv filters=4 {NORM} flipped=1 | conv filters=4 {NORM} share_index=1",
    "recurrent": f"crnn output=2 hidden=3 size=1 {NORM} | conv_lstm output=2 pad=1 peephole=1 {NORM} "
    f"| gru output=3 {NORM}",
    "vectors": f"lstm output=3 {NORM} | rnn output=2 hidden=2 {NORM} | lstm output=2",
    "binary": f"conv filters=4 activation=linear | conv filters=3 size=3 xnor=1 {NORM} "
    f"| deconv filters=2 size=2 {NORM}",
}
X = np.random.default_rng(0).random((3, 2, 3, 6, 6), np.float32)


@pytest.fixture
def saved(cli, tmp_path):
    def save(layers, name="in.weights", seed=0):
        network = scrambled(make(tmp_path, f"{IMAGE} | {layers}", backend=Backend()), seed)
        network.seen = 640
        network.save(tmp_path / name)

    return save


def outputs(cfg, weights, frames=X):
    net = pydn.load(cfg, weights)
    return np.array([net.forward(x)[0] for x in frames])


def floats(path):
    return np.fromfile(path, "<f4", offset=20)


@pytest.mark.parametrize("tool", ["denormalize", "normalize", "reset"])
@pytest.mark.parametrize("name", NETWORKS)
def test_moving_batch_norm_changes_no_output(cli, saved, tool, name):
    saved(NETWORKS[name])
    assert cli(tool, "net.cfg", "in.weights", "new/out.weights").status == 0
    cfg = Path("net.cfg" if tool == "reset" else "new/out.cfg")
    np.testing.assert_allclose(outputs(cfg, "new/out.weights"), outputs("net.cfg", "in.weights"), atol=1e-5)
    assert ("batch_normalize" in cfg.read_text()) == (tool != "denormalize")
    if tool == "reset":
        assert (floats("new/out.weights") == 1).sum() > (floats("in.weights") == 1).sum()
    if tool == "normalize" and name != "shared" and name != "recurrent":
        assert len(floats("new/out.weights")) > len(floats("in.weights"))


@pytest.mark.parametrize(
    ("tool", "change"), [("rgbgr", lambda x: x[:, :, ::-1]), ("rescale", lambda x: 2 * x - 1)]
)
@pytest.mark.parametrize(
    "layers", [*(NETWORKS[name] for name in ("grouped", "recurrent", "vectors")), "conv filters=2 size=2"]
)
def test_changing_the_input(cli, saved, tool, change, layers):
    saved(layers)
    assert cli(tool, "net.cfg", "in.weights", "out.weights").status == 0
    want = outputs("net.cfg", "in.weights", change(X))
    np.testing.assert_allclose(outputs("net.cfg", "out.weights"), want, atol=1e-5)
    assert abs(outputs("net.cfg", "in.weights") - want).max() > 1e-4


@pytest.mark.parametrize("name", NETWORKS)
def test_average(cli, saved, name):
    names = ["a.weights", "b.weights", "c.weights"]
    for seed, file in enumerate(names):
        saved(NETWORKS[name], file, seed)
    assert cli("average", "net.cfg", "out.weights", *names).status == 0
    np.testing.assert_allclose(floats("out.weights"), np.mean(list(map(floats, names)), 0), atol=1e-6)


def test_partial_keeps_whole_layers_and_forgets_the_count(cli, saved):
    saved("conv filters=2 | maxpool | conv filters=5 | conv filters=1")
    assert cli("partial", "net.cfg", "in.weights", "net.conv.3", 3).status == 0
    values = (2 + 2 * 3) + (5 + 5 * 2)
    assert (
        Path("net.conv.3").read_bytes()
        == struct.pack("<3iq", 0, 2, 5, 0) + floats("in.weights")[:values].tobytes()
    )
    assert cli("partial", "net.cfg", "net.conv.3", "net.conv.1", 1).status == 0
    assert len(floats("net.conv.1")) == 8
    assert cli("partial", "net.cfg", "net.conv.3", "net.conv.4", 4).status == 1


def test_showing_weights(cli, saved):
    saved(f"conv filters=2 size=2 {NORM} | crnn output=2 hidden=5 pad=1")
    kernel = floats("in.weights")[8:32].reshape(2, 3, 2, 2)
    printed = np.loadtxt(cli("print", "net.cfg", "in.weights", 0).out.splitlines())
    np.testing.assert_allclose(printed, kernel.reshape(2, -1), rtol=1e-5)

    lines = cli("statistics", "net.cfg", "in.weights").out.splitlines()
    assert lines[0] == "Layer 0 [convolutional]"
    assert lines[3].startswith(f"Weights MSE: {np.sqrt((kernel**2).mean()):f}, Mean: {kernel.mean():f}")
    assert lines.count("Layer 1 [crnn]") == 3

    names = cli("visualize", "net.cfg", "in.weights", "-prefix", "out").out.splitlines()
    assert names == [str(Path(f"out/Layer {layer}.png")) for layer in ("0", "1", "1.1", "1.2")]
    corner = 255 * (kernel[0, :, 0, 0] - kernel[0].min()) / np.ptp(kernel[0])
    np.testing.assert_allclose(cv2.imread(names[0])[0, 0, ::-1], corner, atol=1)


@pytest.mark.parametrize(
    ("layers", "line", "message"),
    [
        ("conv", "reset net.cfg in.weights in.weights", "one of the inputs"),
        ("conv", "denormalize net.cfg in.weights net.weights", "net.cfg: this is one of the inputs"),
        ("conv", "denormalize net.cfg in.weights out.cfg", "need another name"),
        ("conv", "average net.cfg in.weights other.weights other.weights", "comes before"),
        ("conv", "partial net.cfg in.weights out.weights", "takes CFG WEIGHTS OUT N"),
        ("conv", "partial net.cfg in.weights out.weights 2", "from 1 to 1"),
        ("conv | maxpool", "print net.cfg in.weights 1", "has no filters"),
        ("conv filters=3 groups=3", "rgbgr net.cfg in.weights out.weights", "sees one colour"),
        (
            "conv filters=3 | conv filters=3 share_index=0",
            "rgbgr net.cfg in.weights out.weights",
            "shares its",
        ),
        ("maxpool | conv | route layers=0,1", "rescale net.cfg in.weights out.weights", "alone"),
        ("conv xnor=1", "rescale net.cfg in.weights out.weights", "a shift of its input"),
    ],
)
def test_mistakes_change_no_file(cli, saved, layers, line, message):
    saved(layers)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = cli(*line.split())
    assert result.status == 1
    assert message in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    "changes",
    [
        {"filters=16": "filters=12", "classes=3": "classes=1"},
        {"filters=16": "filters=30", "classes=3": "classes=10"},
        {"filters=16": "filters=99\nsize=3\npad=1\n[convolutional]\nfilters=16"},
    ],
)
def test_partial_needs_only_the_layers_that_it_keeps_to_fit(cli, changes):
    tiny_detector.write_model()
    text = tiny_detector.CFG
    for old, new in changes.items():
        text = text.replace(old, new)
    Path("mine.cfg").write_text(text)
    cli("partial", "tiny.cfg", "tiny.weights", "own.conv.5", 5)
    assert cli("partial", "mine.cfg", "tiny.weights", "mine.conv.5", 5).status == 0
    assert Path("mine.conv.5").read_bytes() == Path("own.conv.5").read_bytes()
    assert cli("partial", "mine.cfg", "tiny.weights", "mine.conv.6", 6).status == 1
    assert not Path("mine.conv.6").exists()


@pytest.mark.parametrize("name", ["out.onnx", "out.pt", "out.json"])
def test_weights_are_not_written_under_the_name_of_another_format(cli, name):
    tiny_detector.write_model()
    assert "need another name" in cli("rgbgr", "tiny.cfg", "tiny.weights", name).err
    with pytest.raises(pydn.PydnError, match="need another name"):
        pydn.load("tiny").save(name)
    assert not Path(name).exists()
