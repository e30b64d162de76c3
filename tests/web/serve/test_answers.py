"""The server answers what Python does, and says what is wrong with a request."""

import io
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import requests

import pydn
from pydn.backends.reference import Backend
from pydn.vision.images import as_image
from tests import colours
from tests.networks import make
from tests.tiny_detector import NAMES, photo, write_photo


@pytest.fixture
def png(net):
    return write_photo("a.png").read_bytes()


def as_json(detections):
    return [detection.as_dict() for detection in detections]


def test_a_body_or_a_form_gets_the_detections_of_python(net, serve, png):
    url = f"{serve(net)}/detect"
    expected = {"width": 120, "height": 80, "detections": as_json(net.detect(png))}
    assert expected["detections"]
    assert requests.post(url, png).json() == expected
    assert requests.post(url, files={"any name": png}).json() == expected
    as_curl_sends_it = {"Content-Type": "application/x-www-form-urlencoded"}
    assert requests.post(url, png, headers=as_curl_sends_it).json() == expected


def test_a_requests_settings_come_before_the_servers_and_do_not_last(net, serve, png):
    url = f"{serve(net, thresh=0.4, classes='dog')}/detect"
    query = {"thresh": ".1", "classes": "cat, sea lion", "nms": "0", "letterbox": "yes", "tile": "true"}
    asked = net.detect(png, thresh=0.1, classes=["cat", "sea lion"], nms=0, letterbox=True, tile=True)
    assert requests.post(url, png, params=query).json()["detections"] == as_json(asked)
    in_form = requests.post(url, {**query, "top": 2}, files={"image": png})
    assert in_form.json()["detections"] == as_json(asked[:2])
    usual = net.detect(png, thresh=0.4, classes="dog")
    assert requests.post(url, png).json()["detections"] == as_json(usual) != []


def test_deepstack_gets_whole_pixels_inside_the_image_best_first(net, serve, png):
    url = f"{serve(net)}/v1/vision/detection"
    answer = requests.post(url, {"api_key": "", "min_confidence": 0.3}, files={"image": png}).json()
    found = net.detect(png, thresh=0.3)
    corners = [[one[key] for key in ("x_min", "y_min", "x_max", "y_max")] for one in answer["predictions"]]
    assert answer["success"] is True
    assert [one["label"] for one in answer["predictions"]] == [one.name for one in found]
    assert [one["confidence"] for one in answer["predictions"]] == found.confidence.tolist()
    assert found.xyxy.min() < 0
    assert corners == found.xyxy.clip(0, [120, 80, 120, 80]).round().tolist()
    assert np.array(corners).dtype.kind == "i"


def test_a_classifier(cli, serve):
    colours.write_model()
    colours.write_plain("green.png", (0, 200, 0))
    net, green = pydn.load("net"), Path("green.png").read_bytes()
    url = serve(net)
    predictions = requests.post(f"{url}/classify?top=2", green).json()["predictions"]
    assert predictions == as_json(net.classify(green, top=2))
    assert predictions[0]["name"] == "green"
    assert "has a classifier. POST an image to /classify." in requests.post(f"{url}/detect", green).text


def test_a_network_that_remembers_answers_each_image_alone(cli, serve):
    layers = "crnn size=1 hidden=4 output=6 | conv filters=6 activation=linear | yolo classes=1 anchors=4,4"
    make(Path(), f"width=8 height=8 channels=3 | {layers}", backend=Backend()).save(Path("net.weights"))
    net, image = pydn.load("net"), write_photo("a.png").read_bytes()
    first, second = (as_json(net.detect(image, thresh=0.01)) for _ in range(2))
    assert first != second
    url = f"{serve(net)}/detect?thresh=0.01"
    assert [requests.post(url, image).json()["detections"] for _ in range(2)] == [first, first]


def test_a_turned_photo_is_answered_and_pictured_upright(net, serve):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    file = io.BytesIO()
    PIL.Image.fromarray(photo()).save(file, "JPEG", exif=exif)
    url = serve(net)
    answer = requests.post(f"{url}/detect", file.getvalue()).json()
    picture = as_image(requests.post(f"{url}/picture", file.getvalue()).content)
    assert (answer["width"], answer["height"]) == (80, 120)
    assert np.abs(picture - np.rot90(photo(), -1).astype(int)).mean() < 5


def test_the_model_is_described_without_its_folder(net, serve):
    described = requests.get(f"{serve(net)}/model").json()
    assert (described["name"], described["task"], described["names"]) == ("tiny.weights", "detector", NAMES)
    assert described["settings"]["thresh"] == 0.25


def test_a_mistake_gets_its_cause_and_the_server_goes_on(net, serve, png, caplog):
    url = serve(net)
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    mistakes = [
        ("/detect", {}, 400, "empty"),
        ("/detect", {"data": png[:200]}, 400, "cut short"),
        ("/detect", {"data": "a.png"}, 400, "not an image"),  # that file is there
        ("/detect", {"json": {"image": "a.png"}}, 400, "not an image"),
        ("/detect", {"files": {"image": (None, "a.png")}}, 400, "No path or URL is opened"),
        ("/detect", {"files": [("image", png), ("image", png)]}, 400, "Too many files"),
        ("/detect", {"data": png, "headers": form}, 400, "Invalid multipart"),
        ("/detect", {"data": b"P6 20000 20000 255 "}, 400, "over the limit"),
        ("/detect?tresh=0.5", {"data": png}, 400, "Did you mean thresh?"),
        ("/detect?thresh=50", {"data": png}, 400, "from 0 to 1"),
        ("/detect?thresh=high", {"data": png}, 400, "thresh: 'high' is not a valid float"),
        ("/detect?tile", {"data": png}, 400, "tile needs a value"),
        ("/detect?top=0", {"data": png}, 400, "top must be a whole number from 1"),
        ("/detect?classes=dgo", {"data": png}, 400, "Did you mean dog?"),
        ("/v1/vision/detection", {"files": {"image": b"words"}}, 400, "not an image"),
        ("/classify", {"data": png}, 404, "has a detector. POST an image to /detect or"),
    ]
    for path, arguments, status, cause in mistakes:
        response = requests.post(url + path, **arguments)
        assert response.status_code == status, cause
        assert response.json()["success"] is False
        assert cause in response.json()["error"]
    assert requests.post(f"{url}/detect", png).ok
    assert not [record for record in caplog.records if record.name.startswith("uvicorn")]
