import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pydn
from pydn import darknet
from tests.tiny_detector import NAMES, photo, write_model


@pytest.fixture
def loaded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path)
    return darknet.load_network("tiny.cfg", "tiny.data", "tiny.weights", batch_size=1)


def as_image(pixels):
    image = darknet.make_image(*pixels.shape[1::-1], 3)
    darknet.copy_image_from_bytes(image, pixels.tobytes())
    return image


def test_it_finds_what_the_api_finds(loaded):
    network, names, colours = loaded
    assert (names, list(colours)) == (NAMES, NAMES)
    assert (darknet.network_width(network), darknet.network_height(network)) == (64, 64)
    got = darknet.detect_image(network, names, as_image(photo()), thresh=0.25)
    want = pydn.load("tiny").detect(photo())[::-1]
    assert (
        [(name, float(score)) for name, score, _ in got]
        == [(d.name, round(100 * d.confidence, 2)) for d in want]
        != []
    )
    left, top, width, height = want[0].box
    assert darknet.bbox2points(got[0][2]) == tuple(map(round, (left, top, left + width, top + height)))


def test_predict_image_gives_the_last_output(loaded):
    pixels = photo()[:64, :64]
    (want,) = pydn.load("tiny").forward(pixels.transpose(2, 0, 1)[None] / 255)
    np.testing.assert_allclose(darknet.predict_image(loaded[0], as_image(pixels)), want[0], atol=1e-5)


def test_printing_and_drawing(capsys):
    detections, canvas = [("cat", "87.5", (30.0, 40.0, 20.0, 10.0))], np.zeros((60, 60, 3), np.uint8)
    darknet.print_detections(detections, True)
    assert (
        capsys.readouterr().out
        == "\nObjects:\ncat: 87.5%    (left_x: 30   top_y:  40   width:   20   height:  10)\n"
    )
    assert darknet.draw_boxes(detections, canvas, {"cat": (1, 2, 3)}) is canvas
    assert canvas[45, 40].tolist() == [1, 2, 3]
    random.seed(3)
    assert darknet.class_colors(["cat"]) == {"cat": (121, 66, 189)}


def test_bytes_of_the_wrong_size_are_an_error_not_a_crash():
    with pytest.raises(pydn.PydnError, match="takes 12,288 bytes, not 28,800"):
        darknet.copy_image_from_bytes(darknet.make_image(64, 64, 3), photo().tobytes())


def test_threads_may_share_a_network(loaded):
    def find(seed):
        return darknet.detect_image(*loaded[:2], as_image(photo(seed % 5)), thresh=0.25)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(find, range(100))) == list(map(find, range(5))) * 20
