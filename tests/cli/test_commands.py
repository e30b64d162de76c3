import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import pydn
from pydn.cli.menu import Menu, Root
from tests.networks import write_cfg
from tests.tiny_detector import write_photo


def lines_of(menu):
    for name, entry in menu.entries.items():
        yield from (f"{name} {rest}" for rest in lines_of(entry)) if isinstance(entry, Menu) else [name]


@pytest.mark.parametrize("line", list(lines_of(Root().menu)))
def test_every_command_has_help(cli, line):
    result = cli(*line.split(), "-help")
    assert (result.status, result.err) == (0, "")
    assert result.out.startswith(f"Usage: pydn {line}")


def test_the_help_fits_a_screen_and_names_every_command(cli):
    text = cli("--help").out
    assert len(text.splitlines()) <= 36
    assert set(Root().menu.entries) <= set(text.replace(",", " ").split())


@pytest.mark.parametrize("line", ["go", "cifar", "detector draw", "classifier gun", "rnn generatetactic"])
def test_darknets_other_commands_get_one_line(cli, line):
    result = cli(*line.split(), "train", "net.cfg")
    assert (result.status, result.err) == (1, f"error: pydn does not have darknet's `{line}`.\n")


@pytest.mark.parametrize(("alias", "classes", "first"), [("yolo", 20, "aeroplane"), ("coco", 80, "person")])
def test_yolov1s_commands_bring_their_names_and_threshold(cli, tmp_path, alias, classes, first):
    head = f"connected output={classes + 5} activation=linear | detection classes={classes} coords=4 side=1"
    cfg = write_cfg(tmp_path, f"width=2 height=2 channels=3 | {head}")
    net = pydn.load(cfg)
    bias, weights = net._engine.graph.parameters
    weights.value[...], bias.value[0], bias.value[classes:] = 0, 0.22, [1, 0.5, 0.5, 0.5, 0.5]
    net.save("net.weights")
    assert cli(alias, "test", cfg, "net.weights", write_photo("a.png")).out.splitlines()[1:] == [
        f"{first}: 22%"
    ]
    assert cli("detector", "test", cfg, "net.weights", "a.png").out.splitlines()[1:] == []


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("den", "plain,denormalize"),
        ("detector dem", "plain,demo"),
        ("detect net.cfg -thre", "plain,-thresh"),
        ("detect a", "file,a"),
    ],
)
def test_shell_completion(typed, offered):
    asked = {
        "_PYDN_COMPLETE": "bash_complete",
        "COMP_WORDS": f"pydn {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    done = subprocess.run(
        [sys.executable, "-m", "pydn"], env=os.environ | asked, capture_output=True, text=True
    )
    assert offered in done.stdout.splitlines()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no full device")
def test_a_full_disk_behind_stdout_is_no_traceback():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [sys.executable, "-m", "pydn", "models"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr) == (1, "error: no space left on device.\n")


def test_the_entry_point_can_prepare_the_process_before_numpy_loads():
    subprocess.run(
        [sys.executable, "-c", "import sys, pydn.cli.main; assert 'numpy' not in sys.modules"], check=True
    )


@pytest.mark.parametrize("command", ["detect", "test"])
def test_one_photo_imports_no_training_or_scoring_code(detect, command):
    script = "import sys, pydn.cli.main; assert not pydn.cli.main.run(sys.argv[1:]); print(*sys.modules)"
    words = [command, "tiny", "a.png", "-dont_show", "-device", "numpy"]
    modules = subprocess.check_output([sys.executable, "-c", script, *words], text=True).split()
    unwanted = r"pydn\.(projects|training\.(?!mpi)|tasks\.(\w+\.)?(train|check|scor|review|comparison))"
    assert "pydn.tasks.detector.predict" in modules
    assert [name for name in modules if re.match(unwanted, name)] == []
