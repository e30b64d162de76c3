import json
import shutil
from pathlib import Path

import pytest

import pydn
from tests.squares import write_cfg, write_data, write_squares

BEST = "backup/net_best.weights"


@pytest.fixture
def train(cli):
    write_data(train=20, valid=6)
    write_cfg(max_batches=60, batch=8)
    return lambda seed=1: cli("detector", "train", "obj.data", "net.cfg", "-map", "-srand", seed)


@pytest.fixture
def scored(cli):
    def run(weights, *flags, command=("test",)):
        assert cli(*command, "obj.data", "net.cfg", weights, "-out", "score.json", *flags).status == 0
        return json.loads(Path("score.json").read_text())

    return run


def test_pydns_commands_use_the_threshold_with_the_best_f1_and_darknets_do_not(train, scored, cli):
    train()
    own = scored(BEST)
    assert own["thresh"] != 0.25
    assert own["f1"] >= max(scored(BEST, "-thresh", tenths / 10)["f1"] for tenths in range(1, 10))
    assert own["f1"] > 0
    assert scored(BEST, "-thresh", 0.9)["thresh"] == 0.9
    assert scored(BEST, command=("detector", "map"))["thresh"] == 0.25

    photo = Path("valid.txt").read_text().split()[0]
    net = pydn.load("net.cfg", BEST)
    assert net.detect(photo) == net.detect(photo, thresh=own["thresh"])
    assert f"Threshold: {own['thresh']}," in cli("test", "net.cfg", BEST, photo).err
    net.export("net.onnx")
    assert f"Threshold: {own['thresh']}," in cli("test", "net.onnx", photo).err
    assert "Threshold" not in cli("detect", "net.cfg", BEST, photo).err


def test_a_threshold_stays_with_its_weights(train, scored):
    train()
    thresh = scored(BEST)["thresh"]
    assert thresh != 0.25
    assert scored(shutil.copy(BEST, "backup/renamed.weights"))["thresh"] == thresh

    train(seed=2)
    assert scored("backup/run-1/net_best.weights")["thresh"] == thresh

    shutil.copy("backup/run-1/net_best.weights", BEST)  # as if darknet had written over them
    assert scored(BEST)["thresh"] == 0.25


def test_a_damaged_file_of_thresholds_gets_a_notice(train, cli):
    train()
    for text in ("[1", '{"a": NaN}', '{"a": 40}'):
        Path("backup/net.thresholds").write_text(text)
        run = cli("test", "obj.data", "net.cfg", BEST)
        assert run.status == 0
        assert "net.thresholds cannot be read" in run.err


def test_an_update_carries_the_threshold_over_with_the_weights(cli):
    def threshold():
        assert cli("test", "p", "-out", "score.json").status == 0
        return json.loads(Path("score.json").read_text())["thresh"]

    write_squares(Path("set"), 20)
    assert cli("new", "set", "-out", "p", "-template", write_cfg(), "-width", 32).status == 0
    assert cli("train", "p", "-epochs", 30, "-srand", 1).status == 0
    trained = threshold()
    assert trained != 0.25

    write_squares(Path("set"), 4, first=20)
    assert cli("new", "p", "-update").status == 0
    assert not Path("p/backup/p_best.weights").exists()
    assert threshold() == trained
