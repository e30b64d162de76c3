"""The front page, in a real browser."""

from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import pydn
from tests import colours
from tests.tiny_detector import write_photo

DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def opened(page, url):
    page.goto(url)
    expect(page.locator("#command")).to_contain_text(url)


def test_a_dropped_photo_gets_its_boxes_and_a_mistake_its_cause(net, serve, page):
    names = ["<img src=x>", "a & b", "sea lion"]
    net = pydn.load("tiny", names=names)
    tiff = write_photo("a.tif")  # which the browser cannot show by itself
    found = net.detect(tiff)
    opened(page, serve(net))

    page.evaluate(DROP, ["a.tif", list(tiff.read_bytes())])
    expect(page.locator("#rows th")).to_have_text([one.name for one in found])
    picture = page.locator("#picture").bounding_box()
    scale = picture["width"] / 120
    for mark, one in zip(reversed(page.locator(".mark").all()), found, strict=True):
        shown = mark.bounding_box()
        box = [shown["x"] - picture["x"], shown["y"] - picture["y"], shown["width"], shown["height"]]
        assert np.divide(box, scale) == pytest.approx(one.box.clipped(120, 80), abs=0.5)

    page.evaluate(DROP, ["notes.txt", list(b"words")])
    expect(page.get_by_role("alert")).to_contain_text("notes.txt: this file is not an image")
    expect(page.locator("#photo")).to_be_hidden()

    page.set_input_files("#file", write_photo("b.png", 1))
    expect(page.locator("#summary")).to_contain_text(f"{len(net.detect('b.png'))} objects in b.png")
    expect(page.get_by_role("alert")).to_be_hidden()
    page.locator("#thresh").fill("0.4")
    stricter = net.detect("b.png", thresh=0.4)
    assert 0 < len(stricter) < len(net.detect("b.png"))
    expect(page.locator(".mark")).to_have_count(len(stricter))
    expect(page.locator("#command")).to_contain_text("/detect?thresh=0.4")

    Path("huge.png").write_bytes(bytes(2 << 20))
    page.set_input_files("#file", "huge.png")
    expect(page.get_by_role("alert")).to_contain_text("larger than the server takes")
    page.context.set_offline(True)
    page.set_input_files("#file", "b.png")
    expect(page.get_by_role("alert")).to_contain_text("the server does not answer")


def test_a_classifier_lists_its_classes_and_has_no_threshold(cli, serve, page):
    colours.write_model()
    colours.write_plain("a.png", (0, 200, 50))
    opened(page, serve(pydn.load("net")))
    page.set_input_files("#file", "a.png")
    expect(page.locator("#rows th")).to_have_text(["green", "blue", "red"])
    expect(page.locator("#picture")).to_be_visible()
    expect(page.locator("#thresh")).to_be_hidden()
