import ctypes
import logging
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import pydn
from pydn import darknet
from tests.networks import write_cfg
from tests.tiny_detector import NAMES, photo, write_model, write_photo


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


def wanted(pixels, **keywords):
    """What the API finds, as the older binding gives it, but with the numbers in an array."""
    found = pydn.load("tiny").detect(pixels, **keywords)
    assert found
    boxes = [(d.confidence, x + w / 2, y + h / 2, w, h) for d in found for x, y, w, h in [d.box]]
    return [d.name for d in found], pytest.approx(np.array(boxes), abs=1e-3)


def listed(detections):
    names, scores, boxes = zip(*sorted(detections, key=lambda one: -one[1]), strict=True)
    return list(names), np.column_stack([scores, boxes])


def test_the_older_binding_takes_and_gives_bytes(loaded):
    write_photo("é.png")
    darknet.set_gpu(0)
    net, meta = darknet.load_net_custom(b"tiny.cfg", b"tiny.weights", 0, 1), darknet.load_meta(b"tiny.data")
    assert (meta.classes, meta.names[2]) == (3, b"sea lion")
    found = darknet.detect(net, meta, "é.png".encode(), thresh=0.25)
    assert listed([(name.decode(), *rest) for name, *rest in found]) == wanted(photo())
    assert found == sorted(found, key=lambda one: -one[1])
    assert darknet.detect_image(net, meta, darknet.load_image("é.png", 0, 0), 0.25) == found

    darknet.add_skipped_class(net, meta.names.index(found[0][0]))
    assert darknet.detect(net, meta, "é.png", 0.25) == [one for one in found if one[0] != found[0][0]]


def test_perform_detect(loaded):
    arguments = str(write_photo("a.png")), 0.25, "tiny.cfg", "tiny.weights", "tiny.data"
    found = darknet.performDetect(*arguments, showImage=False)
    assert listed(found) == wanted(photo())
    shown = darknet.performDetect(*arguments, makeImageOnly=True)
    assert shown["detections"] == found
    assert shown["caption"].startswith(found[0][0])
    assert (shown["image"] != photo()).any()


def test_load_meta_takes_the_first_names_of_too_many_and_refuses_too_few(loaded):
    Path("a.data").write_text("classes=2\nnames=tiny.names\n")
    assert darknet.load_meta("a.data") == (2, [b"cat", b"dog"])
    Path("a.data").write_text("classes=4\nnames=tiny.names\n")
    with pytest.raises(pydn.PydnError, match="has 3 names"):
        darknet.load_meta("a.data")


@pytest.mark.parametrize("letter", [(0,), (1,), ()])
@pytest.mark.parametrize("refer", [ctypes.pointer, ctypes.byref])
def test_detecting_step_by_step(loaded, letter, refer):
    net, num, image = loaded[0], ctypes.c_int(), darknet.array_to_image(photo()[..., ::-1])[0]
    darknet.rgbgr_image(image)
    (darknet.predict_image_letterbox if any(letter) else darknet.predict_image)(net, image)
    boxes = darknet.get_network_boxes(net, 120, 80, 0.25, 0.5, None, 0, refer(num), *letter)
    darknet.do_nms_sort(boxes, num.value, 3, 0.45)
    found = darknet.remove_negatives(boxes, NAMES, num.value)
    assert listed(found) == wanted(photo(), letterbox=any(letter))


def test_suppression_by_objectness_ignores_the_classes():
    box = darknet.boxes.BOX(5, 5, 4, 4)
    found = [darknet.boxes.DETECTION(box, 0.6, [0.6, 0]), darknet.boxes.DETECTION(box, 0.9, [0, 0.5])]
    darknet.do_nms_obj(found, 2, 2, 0.45)
    assert darknet.remove_negatives_faster(found, ["a", "b"], 2) == [("b", 0.5, box)]


def test_a_batch(loaded):
    photos = [photo(seed)[:64, :64] for seed in (0, 1)]
    planes = np.stack(photos).transpose(0, 3, 1, 2).ravel() / np.float32(255)
    # As in darknet_images.py, the image states another size than its data has.
    images = darknet.IMAGE(999, 999, 3, planes.ctypes.data_as(darknet.POINTER(darknet.c_float)))
    rest = 64, 64, 0.25, 0.5, None, 0, 0
    for pair, pixels in zip(darknet.network_predict_batch(loaded[0], images, 2, *rest), photos, strict=True):
        darknet.do_nms_sort(pair.dets, pair.num, 3, 0.45)
        assert listed(darknet.remove_negatives(pair.dets, NAMES, pair.num)) == wanted(pixels)
    with pytest.raises(pydn.PydnError, match="36,864 floats are needed, but there are 24,576"):
        darknet.network_predict_batch(loaded[0], images, 3, *rest)


def saved(tmp_path, layers):
    cfg = write_cfg(tmp_path, layers)
    pydn.load(cfg, seed=0).save(weights := tmp_path / "net.weights")
    return pydn.load(cfg, weights), darknet.load_net(cfg, weights, 0)


def test_classify(loaded, tmp_path):
    api, net = saved(tmp_path, "width=8 height=8 channels=3 | connected output=3 activation=linear | softmax")
    got = darknet.classify(net, darknet.load_meta("tiny.data"), as_image(photo()[:8, :8]))
    want = api.classify(photo()[:8, :8], top=3)
    assert got == [(NAMES[one.class_id].encode(), pytest.approx(one.confidence)) for one in want]


def test_a_recurrent_network_remembers_until_it_is_reset(tmp_path):
    api, net = saved(tmp_path, "inputs=3 | lstm output=2")
    x = darknet.c_array(darknet.c_float, [0, 1, 0])
    first, second = (darknet.predict(net, x).tolist() for _ in range(2))
    assert first == pytest.approx(api.forward([[0, 1, 0]])[0][0]) != second
    darknet.reset_rnn(net)
    assert darknet.predict(net, ctypes.cast(x, ctypes.POINTER(ctypes.c_float))).tolist() == first


def test_the_log_can_go_to_a_file(loaded, monkeypatch, caplog):
    caplog.set_level(logging.WARNING, "pydn")  # and back, afterwards
    monkeypatch.setattr(logging.getLogger("pydn"), "handlers", [])
    monkeypatch.setattr(darknet.messages, "_output", logging.NullHandler())
    darknet.set_output_stream(b"out.log")
    darknet.set_verbose(True)
    darknet.load_net("tiny.cfg", "tiny.weights", 0)
    darknet.messages._output.close()
    assert "Device: " in Path("out.log").read_text()


@pytest.mark.parametrize(
    "given",
    [
        lambda frame: frame,
        lambda frame: frame.ctypes.data_as(ctypes.c_char_p),
        lambda frame: frame.ctypes.data_as(ctypes.POINTER(ctypes.c_ubyte)),
        lambda frame: ctypes.cast(frame.ctypes.data, ctypes.POINTER(ctypes.c_char)),
        lambda frame: ctypes.c_void_p(frame.ctypes.data),
        lambda frame: ctypes.c_char_p(frame.tobytes()),
        lambda frame: ctypes.byref(np.ctypeslib.as_ctypes(frame)),
        lambda frame: ctypes.create_string_buffer(frame.tobytes()),
    ],
)
def test_pixels_are_copied_from_a_pointer(given):
    frame = np.arange(36, dtype=np.uint8).reshape(3, 4, 3)  # its first byte would end a C string
    image = darknet.make_image(4, 3, 3)
    darknet.copy_image_from_bytes(image, given(frame))
    frame[:] = 0
    assert image.rgb().ravel().tolist() == list(range(36))


@pytest.mark.parametrize(
    "data", [ctypes.c_char_p(), 36, np.zeros(35, np.uint8).ctypes.data_as(ctypes.c_char_p), np.zeros(36)]
)
def test_a_pointer_to_too_little_is_not_followed(data):
    with pytest.raises(pydn.PydnError, match="bytes"):
        darknet.copy_image_from_bytes(darknet.make_image(4, 3, 3), data)
