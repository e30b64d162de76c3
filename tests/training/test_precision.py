"""The precision in which a run trains: the cfg's or the flags', and on resuming the one that it began in."""

from pathlib import Path

import pytest

from tests.squares import write_squares

SET = Path("set")
CFG, FINAL = SET / "set.cfg", SET / "backup/set_final.weights"


@pytest.fixture(autouse=True)
def project(cli, monkeypatch):
    monkeypatch.setenv("PYDN_EMULATE_BFLOAT16", "1")
    write_squares(SET)
    assert cli("new", SET, "-width", 64).status == 0


def trained(cli, *flags):
    result = cli("train", SET, "-device", "cpu", "-srand", 1, *flags)
    assert result.status == 0, result.err
    return result.err


def ask_for_float32():
    CFG.write_text(CFG.read_text().replace("bfloat16=1", "bfloat16=0"))


def test_a_new_project_trains_in_bfloat16_unless_its_cfg_says_not(cli):
    assert "bfloat16)" in trained(cli, "-epochs", 1)
    ask_for_float32()
    assert "bfloat16" not in trained(cli, "-epochs", 1, "-clear")


def test_a_processor_without_bfloat16_trains_in_float32_without_a_notice(cli, monkeypatch):
    monkeypatch.delenv("PYDN_EMULATE_BFLOAT16")
    monkeypatch.setattr("pydn.backends.cpu.target.HAS_BFLOAT16", False)
    assert "bfloat16" not in trained(cli, "-epochs", 1)


@pytest.mark.parametrize(
    ("first", "later", "name"), [([], ["-half"], "float32"), (["-half"], [], "bfloat16")]
)
def test_a_run_resumes_in_the_precision_that_it_began_in(cli, first, later, name):
    ask_for_float32()
    trained(cli, "-epochs", 1, *first)
    trained(cli, "-epochs", 2, *first)
    expected = FINAL.read_bytes()

    trained(cli, "-epochs", 1, "-clear", *first)
    assert f"began in {name}, and goes on in {name}" in trained(cli, "-epochs", 2, *later)
    assert FINAL.read_bytes() == expected
