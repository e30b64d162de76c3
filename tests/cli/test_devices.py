"""Choosing a device, and every kind of command on a GPU."""

import re
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

from pydn.backends.cuda import installation, launcher
from pydn.backends.cuda.cards import find_cards
from pydn.backends.cuda.installation import Driver
from pydn.backends.precision import Precision
from pydn.tasks.devices import check_card
from pydn.vision.images import read_image
from tests import colours, gpus, squares, tiny_detector
from tests.networks import write_cfg

NUMBER = re.compile(r"-?\d+\.?\d*(?:e-?\d+)?")
TIMES = re.compile(r"\S+ (milli-seconds|seconds|hours left)")


@pytest.fixture
def device_of(cli, monkeypatch):
    """The run of a command on a network of 0.17 GFLOP, with the device that it chose."""
    monkeypatch.setattr("pydn.tasks.devices.find_spec", lambda name: sys.modules.get(name))
    write_cfg(Path(), "width=48 height=48 channels=64 | conv filters=64 size=3 pad=1")
    monkeypatch.setattr("pydn.cli.commands.measure.time_passes", lambda *arguments: 1.0)

    def run(*flags, passes=10_000):
        result = cli("speed", "net.cfg", passes, *flags)
        result.device = next(iter(re.findall(r"^Device: (.*)\.$", result.err, re.MULTILINE)), None)
        return result

    return run


@pytest.mark.parametrize(
    ("flags", "device"),
    [
        ([], "cuda (GPU 0, Double, TF32)"),
        (["-i", 1, "-half"], "cuda (GPU 1, Double, TF32)"),
        (["-nogpu"], "cpu"),
        (["-i", -1], "cpu"),
        (["-i", 0, "-nogpu"], "cpu"),
        (["-width", 8], "cpu"),
        (["-width", 8, "-i", 0], "cuda"),
    ],
)
def test_the_choice(double, device_of, flags, device):
    assert device_of(*flags).device.startswith(device)


def test_little_work_does_not_pay_for_starting_a_gpu(double, device_of):
    assert device_of(passes=10).device.startswith("cpu")
    assert not double.launches


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("value[i] -= rate", "value[i] += rate"),
        ("at.x / factor", "at.y / factor"),
    ],
)
def test_auto_does_not_trust_a_card_that_computes_wrongly(double, device_of, cli, monkeypatch, old, new):
    spoiled = launcher.source().replace(old, new)
    monkeypatch.setattr(launcher, "source", lambda: spoiled)
    result = device_of()
    assert result.device.startswith("cpu")
    assert "notice: The CPU is used, since GPU 0 disagrees with the CPU" in result.err
    assert "`auto` will not use it" in cli("devices").out


def test_a_folder_that_is_called_cupy_is_no_gpu(device_of, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", ModuleType("cupy"))
    monkeypatch.setitem(sys.modules, "cupy.cuda", None)
    assert device_of().device.startswith("cpu")


def test_auto_goes_on_without_a_library(double, device_of):
    double.libraries = ()
    assert device_of().device.startswith("cpu")
    assert "error: no GPU can be used: CUDA's libraries fail" in device_of("-device", "cuda").err


@pytest.mark.parametrize(
    ("count", "flags", "message"),
    [
        (2, ["-i", 2], "there is no GPU 2: the last is 1"),
        (0, ["-i", 0, "-device", "cuda"], "no GPU can be used: CUDA says cudaErrorNoDevice"),
        (2, ["-nogpu", "-device", "cuda"], "-nogpu and -device cuda contradict"),
    ],
)
def test_asking_for_a_gpu_that_is_not_there(double, device_of, count, flags, message):
    double.cards = count
    result = device_of(*flags)
    assert result.status == 1
    assert f"error: {message}" in result.err


@pytest.mark.parametrize("has_bfloat16", [False, True])
def test_half_on_the_cpu_needs_its_instructions(device_of, monkeypatch, has_bfloat16):
    monkeypatch.setattr("pydn.backends.cpu.target.HAS_BFLOAT16", has_bfloat16)
    result = device_of("-half", "-nogpu")
    assert (
        result.device.endswith("bfloat16)") == has_bfloat16 == ("notice: -half is ignored" not in result.err)
    )


@pytest.mark.parametrize(
    ("instructions", "flags", "precision", "notice"),
    [
        ("VNNI", ["-nogpu"], "int8", None),
        ("VNNI", ["-nogpu", "-half"], "int8", None),
        (None, ["-nogpu", "-half"], "bfloat16", "this processor multiplies bytes no faster"),
        ("VNNI", ["-device", "numpy"], "numpy", "the reference backend only has float32"),
        ("VNNI", ["-device", "cuda"], "TF32", "it is for the CPU"),
    ],
)
def test_int8_says_where_it_is_of_no_use(
    double, device_of, monkeypatch, instructions, flags, precision, notice
):
    monkeypatch.setattr("pydn.backends.cpu.target.HAS_BFLOAT16", True)
    monkeypatch.setattr("pydn.backends.cpu.target.BYTE_PRODUCTS", instructions)
    result = device_of("-int8", *flags)
    assert precision in result.device
    assert f"notice: -int8 is ignored: {notice}" in result.err if notice else "notice" not in result.err


@pytest.mark.parametrize("precision", [Precision.TF32, Precision.FLOAT16])
def test_a_sound_card_passes_the_check_though_it_rounds(cuda, monkeypatch, precision):
    monkeypatch.setattr("pydn.backends.cuda.convolution.LEAST_ROUNDED", 0)
    assert check_card(0, precision) is None


def test_devices_lists_the_cards(double, cli):
    lines = cli("devices").out.splitlines()
    assert lines[0].startswith("CPU: cpu (")
    assert lines[4] == "GPU 1: Double, 17 GB, compute capability 8.0. It agrees with the CPU."


def test_devices_says_that_cudnn_is_missing(double, cli):
    double.libraries = ("cublas", "cudart")
    assert "cuDNN: it cannot be loaded (Unable to find symbol cudnnCreate)" in cli("devices").out


@pytest.mark.parametrize(
    ("driver", "advice"),
    [
        (None, "there is no NVIDIA driver"),
        (Driver(11, [(8, 6)]), "Update it"),
        (Driver(12, [(8, 6)]), "'.[cuda12]'"),
        (Driver(14, [(7, 5)]), "'.[cuda13]'"),
        (Driver(13, [(6, 1)]), "'.[cuda12]'"),  # a GTX 1080
        (Driver(13, [(9, 0), (7, 0)]), "'.[cuda12]'"),  # a V100 beside an H100
        (Driver(12, [(3, 7)]), "too old"),
    ],
)
def test_devices_says_what_to_install(cli, monkeypatch, driver, advice):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setitem(sys.modules, "cupy.cuda", None)
    monkeypatch.setattr(installation, "find_driver", lambda: driver)
    result = cli("devices")
    assert result.status == 0
    assert "GPU: no GPU can be used: CuPy is not installed" in result.out
    assert advice in result.out


def test_a_jetson_is_told_to_install_cupy_alone(monkeypatch, tmp_path):
    monkeypatch.setattr(installation, "find_driver", lambda: Driver(12, [(8, 7)]))
    monkeypatch.setattr(installation, "_JETSON", tmp_path)
    assert "pip install cupy-cuda12x." in installation.no_gpu("CuPy is not installed").fix


@pytest.mark.gpu
def test_the_driver_knows_the_cards_that_cupy_does():
    with gpus.running_on("gpu"):
        assert installation.find_driver().capabilities == [card.capability for card in find_cards()]


def test_half_is_for_the_cards_that_have_no_tf32(double, device_of):
    assert "notice: -half is ignored: this card's TF32" in device_of("-half").err
    double.capability = (7, 5)
    assert device_of().device == "cuda (GPU 0, Double, float32)"
    assert device_of("-half").device == "cuda (GPU 0, Double, float16)"


@pytest.mark.parametrize(
    ("status", "message"), [(719, "GPU 0 failed (cudaError: it broke)"), (2, "ran out of memory")]
)
def test_a_failure_of_the_card_is_one_message(double, cli, status, message):
    tiny_detector.write_model(Path())
    tiny_detector.write_photo(Path("a.png"))
    double.fault = sys.modules["cupy.machine"].CUDARuntimeError(status, "cudaError: it broke")
    result = cli("detector", "test", "tiny", "a.png", "-i", 0)
    assert result.status == 1 and message in result.err


def assert_same_on_both(cli, *arguments, stdin=b""):
    """The same words, and nearly the same numbers."""
    texts = []
    for device in ("cuda", "numpy"):
        result = cli(*arguments, "-device", device, stdin=stdin)
        assert result.status == 0, result.err
        texts.append(TIMES.sub("", result.out + "".join(re.findall(r".* avg.*\n", result.err))))
    assert texts[0] and NUMBER.sub("", texts[0]) == NUMBER.sub("", texts[1])
    np.testing.assert_allclose(*(np.float64(NUMBER.findall(text)) for text in texts), rtol=2e-3, atol=1e-5)


def test_a_detectors_commands(cuda, cli):
    tiny_detector.write_model(Path())
    tiny_detector.write_photo(Path("a.png"))
    assert_same_on_both(
        cli, "detector", "test", "tiny", "a.png", "-ext_output", "-letter_box", "-benchmark_layers"
    )
    assert_same_on_both(cli, "detector", "test", "tiny", "a.png", "-thresh", 1)

    Path("train.txt").write_text("".join(f"{path}\n" for path in squares.write_squares(Path("set"), 8)))
    Path("obj.data").write_text("classes=2\ntrain=train.txt\nvalid=train.txt\n")
    squares.write_cfg(net="ema_alpha=0.9 mosaic=1", adam=0, learning_rate=0.001)
    assert_same_on_both(cli, "detector", "train", "obj.data", "net.cfg", "-srand", 1)
    squares.write_cfg(net="ema_alpha=0.9", adam=0, learning_rate=0.001, max_batches=6)
    resumed = cli("train", "obj.data", "net.cfg", "backup/net_last.weights", "-i", 0)
    assert resumed.status == 0 and "afresh" not in resumed.err
    assert_same_on_both(cli, "detector", "map", "obj.data", "net.cfg", "backup/net_final.weights")


def test_a_classifiers_commands(cuda, cli):
    colours.write_model()
    colours.write_set()
    assert_same_on_both(cli, "classifier", "predict", "net", "valid/red/0.png")
    assert_same_on_both(cli, "classifier", "valid", "set.data", "net")
    net = "width=8 height=8 channels=3 batch=6 max_batches=3"
    crop = "crop crop_width=6 crop_height=6 angle=9 flip=1 exposure=2"
    write_cfg(Path(), f"{net} | {crop} | dropout | conv filters=3 | avgpool | softmax")
    assert_same_on_both(cli, "classifier", "train", "set.data", "net.cfg", "-srand", 1, "-topk")


def test_a_text_models_commands(cuda, cli):
    assert_same_on_both(cli, "rnn", "generate", "-len", 20, "-temp", 0)
    assert_same_on_both(cli, "rnn", "valid", stdin="To be, or not to be")
    write_cfg(
        Path(),
        "inputs=256 batch=2 time_steps=4 max_batches=12 | lstm output=6 | connected output=256 | softmax",
    )
    Path("text.txt").write_text("abc" * 50)
    assert_same_on_both(cli, "rnn", "train", "net.cfg", "text.txt", "-srand", 1)


@pytest.mark.parametrize("flags", [[], ["-reconstruct"], ["-channel", 1], ["-guide", "a.png"]])
def test_nightmare(cuda, cli, flags):
    tiny_detector.write_photo(Path("a.png"))
    for device in ("cuda", "numpy"):
        run = cli(
            "nightmare",
            "a.png",
            5,
            "-iters",
            2,
            "-srand",
            1,
            "-out",
            f"{device}.png",
            "-device",
            device,
            *flags,
        )
        assert run.status == 0
    ours, theirs, photo = (read_image(Path(f"{name}.png")).astype(int) for name in ("cuda", "numpy", "a"))
    assert np.abs(ours - theirs).mean() < 0.1 < np.abs(ours - photo).mean()


def test_a_classifiers_several_views(cuda, cli):
    colours.write_model()
    colours.write_set(1)
    assert_same_on_both(cli, "classifier", "valid10", "set.data", "net.cfg")
