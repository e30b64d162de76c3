import re

import pytest

from tests.tiny_detector import write_model

OPERATIONS = 2 * (32 * 32 * 8 * 27 + 4 * 4 * 16 * 16)


@pytest.fixture(autouse=True)
def model(tmp_path):
    write_model(tmp_path)


def test_ops_counts_two_for_each_multiply_add(cli):
    result = cli("ops", "tiny.cfg")
    assert result.out == f"Floating Point Operations: {OPERATIONS}\nFloating Point Operations: 0.00 Bn\n"
    assert re.search(r"0 +convolutional .* 32x32x8 +248 ", result.err)
    assert str(4 * OPERATIONS) in cli("ops", "tiny.cfg", "-width", 128).out


def test_ops_takes_a_stock_network_by_name_without_a_download(cli):
    assert cli("ops", "yolov4-tiny").out.endswith(" 6.91 Bn\n")


def test_layers_are_timed_on_request(cli, device):
    table = cli("ops", "tiny", "-benchmark_layers", "-device", device).err
    assert re.search(r"BFLOPs +ms\n", table)
    assert re.search(r"0 +convolutional .* 248 +0\.000 +\d+\.\d{3}\n", table)


def test_speed_prints_darknets_lines(cli):
    lines = r"\n3 evals, [\d.]+ Seconds\n{}Speed: [\d.]+ sec/eval\nSpeed: [\d.]+ Hz\n"
    assert re.fullmatch(lines.format(""), cli("speed", "tiny.cfg", 3).out)
    more = r"Floating Point Operations: 0.00 Bn\nFLOPS: [\d.]+ Bn\n"
    assert re.fullmatch(lines.format(more), cli("speed", 3, "tiny", "-dialect", "pjreddie").out)


@pytest.mark.parametrize("line", ["speed tiny -3", "speed tiny 3 4", "ops tiny extra", "ops lost.cfg"])
def test_arguments_that_make_no_sense(cli, line):
    result = cli(*line.split())
    assert (result.status, result.out) == (1, "")
    assert line.split()[-1] in result.err
