import re
import signal
from pathlib import Path

import pytest

from pydn.formats.weights import open_weights
from pydn.training.history import History
from tests.squares import write_cfg, write_data, write_square

FINAL = Path("backup/net_final.weights")


@pytest.fixture
def train(cli):
    write_data(train=20, valid=6)
    write_cfg()
    return lambda *words: cli("detector", "train", "obj.data", "net.cfg", *words, "-srand", 1)


def checkpoints():
    return {path.name for path in Path("backup").glob("[!.]*") if ".state" not in path.name}


def test_it_learns_and_keeps_the_best_weights(train):
    write_cfg(net="mosaic=1 policy=poly power=1", head="jitter=0.1", max_batches=200, batch=8)
    run = train("-map", "-dont_show")
    scores = re.findall(r"^ mean_average_precision \(mAP@0.50\) = (\S+) $", run.out, re.MULTILINE)
    assert run.status == 0
    assert len(scores) == 2
    assert float(scores[-1]) > 0.8
    assert "New best mAP!" in run.out
    assert checkpoints() == {"net_best.weights", "net_final.weights", "net_last.weights", "net.thresholds"}
    assert Path("chart_net.png").is_file()


@pytest.mark.parametrize(
    ("flags", "line", "rolling"),
    [
        (
            [],
            r" 4: \S+, \S+ avg loss, 0.020000 rate, \S+ seconds, 16 images, \S+ hours left",
            "net_last.weights",
        ),
        (["-dialect", "pjreddie"], r"4: \S+, \S+ avg, 0.020000 rate, \S+ seconds, 16 images", "net.backup"),
    ],
)
def test_log_lines_and_checkpoints_are_darknets_and_the_backup_folder_is_made(train, flags, line, rolling):
    assert re.fullmatch(line, train(*flags).out.splitlines()[-1])
    assert checkpoints() == {FINAL.name, rolling}


def test_a_seeded_run_repeats_and_resumes_exactly(train, monkeypatch):
    def interrupt(history, iteration, loss, add_loss=History.add_loss):
        if iteration == 3:
            signal.raise_signal(signal.SIGINT)
        return add_loss(history, iteration, loss)

    write_cfg(net="mosaic=1 hue=0.1 gaussian_noise=5 blur=1", head="random=1", max_batches=6)
    train()
    whole = FINAL.rename("whole.weights")
    with monkeypatch.context() as patch:
        patch.setattr(History, "add_loss", interrupt)
        assert train().status == 130
    assert not FINAL.exists()
    assert train("backup/net_last.weights").status == 0
    assert FINAL.read_bytes() == whole.read_bytes()


def test_finished_weights_need_clear(train):
    train()
    finished = FINAL.rename("done.weights")
    refused = train(finished)
    assert (refused.status, refused.out) == (1, "")
    assert "-clear" in refused.err
    assert " 1: " in train(finished, "-clear").out
    assert open_weights(FINAL).header.seen == 16


def test_weights_for_other_classes_are_fine_tuned_and_scored(train):
    train()
    Path("obj.names").write_text("red\ngreen\nblue\n")
    Path("net.cfg").write_text(
        Path("net.cfg").read_text().replace("s=7", "s=8").replace("classes=2", "classes=3")
    )
    run = train(FINAL.rename("other.weights"), "-map")
    assert run.status == 0
    assert " 1: " in run.out
    assert "mean_average_precision" in run.out


def test_a_loss_that_turns_nan_stops_the_run(train):
    write_cfg(adam=0, learning_rate=1e12, max_batches=50)
    run = train()
    assert run.status == 1
    assert "diverged" in run.err
    assert "nan" not in run.out
    assert not FINAL.exists()


def test_a_set_without_boxes_is_refused(train):
    for label in Path("set").glob("*.txt"):
        label.write_text("")
    run = train()
    assert (run.status, run.out) == (1, "")
    assert "train.txt: no image in this list has a box" in run.err


@pytest.mark.parametrize("label", ["2 0.5 0.5 0.2 0.2", "0 48 32 20 20", "0 0,5 0,5 0,2 0,2"])
def test_a_bad_label_is_found_before_the_first_step(train, label):
    Path("set/19.txt").write_text(f"0 0.5 0.5 0.2 0.2\n{label}\n")
    run = train()
    assert (run.status, run.out) == (1, "")
    assert "19.txt:2: " in run.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_list_as_windows_saves_it_trains_the_same_weights(train, encoding):
    train()
    clean = FINAL.read_bytes()
    text = Path("train.txt").read_text().replace("/", "\\").replace("\n", "\r\n\r\n")
    Path("train.txt").write_bytes(text.encode(encoding))
    assert train().status == 0
    assert FINAL.read_bytes() == clean


def test_an_empty_list_is_refused(train):
    Path("train.txt").write_text("\r\n")
    run = train()
    assert (run.status, run.out) == (1, "")
    assert "train.txt: this list is empty" in run.err


def test_a_data_file_as_windows_saves_it_trains(train):
    Path("train.txt").rename("set/my train.txt")
    text = Path("obj.data").read_text().replace("train.txt", "set\\my train.txt")
    Path("obj.data").write_text(text, newline="\r\n")
    assert train().status == 0
    assert FINAL.is_file()


def test_a_polygon_trains_as_the_box_around_it(train):
    Path("set/0.txt").write_text("0 0.5 0.5 0.5 0.25")
    train()
    with_box = FINAL.read_bytes()
    Path("set/0.txt").write_text("0 0.25 0.375 0.75 0.375 0.5 0.625")
    assert "a box with more columns, or a polygon" in train().err
    Path("set/data.yaml").write_text("nc: 2\nnames: [red, green]")
    assert "0.txt:1: a polygon is read as the box around it" in train().err
    assert FINAL.read_bytes() == with_box


def test_labels_may_lie_in_their_own_folder(train):
    images = [write_square(Path(f"images/straw{n}.jpg"), 50 + n, Path("labels")) for n in range(2)]
    Path("train.txt").write_text("\n".join(map(str, images)))
    run = train()
    assert run.status == 0
    assert "notice" not in run.err


def test_show_imgs_saves_pictures_and_leaves_the_run_as_it_was(train):
    train()
    plain = FINAL.read_bytes()
    train("-show_imgs")
    assert len(list(Path().glob("aug_*.jpg"))) == 32
    assert FINAL.read_bytes() == plain


@pytest.mark.parametrize(
    ("changes", "message"), [({"batch": 1}, "net.cfg:2: batch=1"), ({"channels": 4}, "takes 4")]
)
def test_a_cfg_that_cannot_train_is_refused(train, changes, message):
    write_cfg(**changes)
    run = train()
    assert run.status == 1
    assert message in run.err


def test_a_data_file_is_needed(train, cli):
    assert "no .data file" in cli("detector", "train", "net.cfg").err
