"""The labelling page in a browser, by mouse and by keys."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.labelling.sets import CAT, CAT_ROW, DOG, DOG_ROW, write_set
from tests.projects.world import write_photo

expect.set_options(timeout=20_000)

BOTH = ["cat", "dog"]


def visit(page, address, image=0):
    page.goto(f"{address}#{image}")
    expect(page.locator("#stage")).to_have_attribute("data-image", str(image))
    return page


def on_screen(page, x, y):
    frame = page.locator("#frame").bounding_box()
    return frame["x"] + x * frame["width"], frame["y"] + y * frame["height"]


def drag(page, start, end, button="left"):
    start, end = on_screen(page, *start), on_screen(page, *end)
    page.mouse.move(*start)
    page.mouse.down(button=button)
    page.mouse.move(*end, steps=2)
    page.mouse.up(button=button)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def name_it(page, name):
    page.locator("#name").fill(name)
    press(page, "Enter")
    expect(page.locator("#naming")).to_be_hidden()


def saved(page, path="set/0.txt"):
    """A label file's text, or None, as soon as the page says that all is on disk."""
    expect(page.locator("#saved")).to_have_text("Saved")
    return Path(path).read_text() if Path(path).exists() else None


def assert_saved(page, *rows):
    found = [list(map(float, line.split())) for line in saved(page).splitlines()]
    np.testing.assert_allclose(found, rows, atol=0.003)


def expect_to_leave(page, image):
    expect(page.locator("#stage")).not_to_have_attribute("data-image", str(image))
    return int(page.locator("#stage").get_attribute("data-image"))


def test_a_newcomer_draws_moves_resizes_and_undoes_by_mouse(page, start):
    write_set()
    visit(page, start())
    drag(page, (0.2, 0.2), (0.6, 0.4))
    name_it(page, "cat")
    expect(page.locator(".box")).to_have_text("cat")
    assert_saved(page, [0, 0.4, 0.3, 0.4, 0.2])
    drag(page, (0.4, 0.3), (0.5, 0.6))
    assert_saved(page, [0, 0.5, 0.6, 0.4, 0.2])
    drag(page, (0.7, 0.7), (1.01, 0.9))
    assert_saved(page, [0, 0.65, 0.7, 0.7, 0.4])

    page.keyboard.down("Shift")
    drag(page, (0.6, 0.8), (0.4, 0.6))
    page.keyboard.up("Shift")
    assert_saved(page, [0, 0.65, 0.7, 0.7, 0.4], [0, 0.5, 0.7, 0.2, 0.2])
    page.mouse.click(*on_screen(page, 0.9, 0.7))
    page.get_by_role("button", name="Delete").click()
    assert_saved(page, [0, 0.5, 0.7, 0.2, 0.2])
    for _ in range(5):
        page.get_by_role("button", name="Undo").click()
    assert saved(page) is None


def test_a_box_is_drawn_in_its_place_after_a_zoom_and_a_pan(page, start):
    write_set(names=BOTH)
    visit(page, start())
    before = on_screen(page, 0.5, 0.3)
    page.mouse.move(*before)
    page.mouse.wheel(0, -600)
    page.wait_for_function("() => document.querySelector('#frame').clientWidth > 2000")
    assert on_screen(page, 0.5, 0.3) == pytest.approx(before, abs=3)
    drag(page, (0.5, 0.3), (0.55, 0.3), button="right")
    assert on_screen(page, 0.5, 0.3)[0] > before[0] + 100
    drag(page, (0.45, 0.28), (0.5, 0.32))
    assert_saved(page, [0, 0.475, 0.3, 0.05, 0.04])


def test_all_of_a_set_is_labelled_by_keys(page, start):
    write_set(names=BOTH)
    visit(page, start())
    press(page, "Enter")
    expect(page.locator("#notice")).to_contain_text("no box")
    press(page, "b", "2", "Control+ArrowRight", "Control+Shift+ArrowDown")
    frame = page.locator("#frame").bounding_box()
    right, down = 20 / frame["width"], 20 / frame["height"]
    dog = [1, 0.5 + right, 0.5 + down / 2, 1 / 8, 1 / 6 + down]
    assert_saved(page, dog)
    press(page, "b", "c")
    name_it(page, "eel")
    expect(page.locator(".box.selected")).to_have_text("eel")
    press(page, "Escape", "Tab", "Delete")
    assert_saved(page, dog)
    press(page, "Control+z")
    assert_saved(page, dog, [2, 0.5, 0.5, 1 / 8, 1 / 6])

    press(page, "Enter")
    empty = expect_to_leave(page, 0)
    press(page, "e")
    skipped = expect_to_leave(page, empty)
    press(page, "s")
    expect(page.locator("#summary")).to_be_visible()
    expect(page.locator("#summary")).to_contain_text("2 of 3 images")
    assert saved(page, f"set/{empty}.txt") == ""
    assert saved(page, f"set/{skipped}.txt") is None
    press(page, "Escape", "Control+z")
    expect(page.locator("#stage")).to_have_attribute("data-image", str(empty))
    assert saved(page, f"set/{empty}.txt") is None


def test_drafts_are_corrected_outlast_a_reload_and_are_accepted(page, start):
    write_set(names=BOTH)
    visit(page, start(CAT, DOG))
    expect(page.locator(".box.draft")).to_have_count(2)
    page.mouse.click(*on_screen(page, CAT.x, CAT.y))
    press(page, "2")
    assert saved(page) is None

    page.reload()
    expect(page.locator(".box")).to_have_text(["dog", "dog"])
    expect(page.locator(".box.draft")).to_have_count(1)
    press(page, "Enter")
    expect_to_leave(page, 0)
    assert saved(page) == f"1 {CAT_ROW}1 {DOG_ROW}"
    expect(page.locator("#strip [data-state=done]")).to_have_count(1)


def test_edits_from_elsewhere_are_shown_and_never_overwritten_unseen(page, start):
    write_set(names=BOTH)
    address = start()
    visit(page, address)
    other = visit(page.context.new_page(), address)
    drag(other, (0.15, 0.3), (0.35, 0.7))
    expect(page.locator(".box")).to_have_text("cat")

    def overtake(route):
        Path("set/0.txt").write_text(f"1 {DOG_ROW}")
        route.continue_()

    other.close()
    page.route("**/api/save", overtake, times=1)
    drag(page, (0.1, 0.1), (0.2, 0.2))
    expect(page.locator("#notice")).to_contain_text("changed elsewhere")
    expect(page.locator(".box")).to_have_text("dog")
    assert saved(page) == f"1 {DOG_ROW}"
    press(page, "Control+z")
    assert_saved(page, [0, *CAT.place], [0, 0.15, 0.15, 0.1, 0.1])


def test_the_page_says_when_an_edit_is_not_saved_and_saves_it_later(page, start):
    write_set(names=BOTH)
    visit(page, start())
    page.route("**/api/save", lambda route: route.abort())
    press(page, "b")
    expect(page.locator("#saved")).to_contain_text("Not saved")
    page.context.set_offline(True)
    expect(page.locator("#gone")).to_contain_text("Your last edit to 0.png is not saved")
    page.unroute("**/api/save")
    page.context.set_offline(False)
    expect(page.locator("#gone")).to_be_hidden()
    assert_saved(page, [0, 0.5, 0.5, 1 / 8, 1 / 6])


@pytest.mark.skipif(sys.platform == "win32", reason="its files cannot have such names")
def test_names_stay_text_and_nothing_is_loaded_from_elsewhere(page, start):
    markup = "<img src=x onerror=alert(1)>"
    write_photo(f"set/{markup} #1%.png", 0)
    Path("set/broken.jpg").write_text("no photo")
    address = start()
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    visit(page, address)
    expect(page.locator("#file")).to_have_text(f"{markup} #1%.png")
    press(page, "b")
    name_it(page, "cat")
    press(page, "F2")
    name_it(page, markup)
    expect(page.locator(".box")).to_have_text(markup)
    expect(page.locator(".class span")).to_have_text(markup)
    assert page.locator("img[src=x]").count() == 0

    press(page, "Enter")
    expect(page.locator("#problem")).to_contain_text("broken.jpg: this file is not an image")
    assert all(url.startswith(address) for url in asked)


def test_a_labelled_set_is_checked_and_its_crops_are_mended(page, start):
    write_set(names=BOTH)
    for number, text in enumerate([f"0 {DOG_ROW}", f"0 {CAT_ROW}", f"0 {CAT_ROW}"]):
        Path(f"set/{number}.txt").write_text(text)
    page.goto(start(DOG))
    captions = page.locator("figcaption p")
    expect(captions).to_have_text(["dog 90%, but labelled cat", *["dog 90%, but no label"] * 2])
    press(page, "y")
    expect(captions).to_have_count(2)
    press(page, "n")
    expect(captions).to_have_count(1)
    page.get_by_role("button", name=re.compile("^Accept")).click()
    expect(captions).to_have_count(0)
    texts = [saved(page, f"set/{number}.txt") for number in range(3)]
    assert texts == [f"1 {DOG_ROW}", f"0 {CAT_ROW}", f"0 {CAT_ROW}1 {DOG_ROW}"]

    press(page, "v")
    expect(page.locator("#title")).to_have_text("2 labels of cat")
    press(page, "ArrowRight", "2")
    expect(page.locator("#title")).to_have_text("1 label of cat")
    assert saved(page, "set/2.txt") == f"1 {DOG_ROW}1 {CAT_ROW}"
    page.locator("#cards .card").click()
    expect(page.locator("#file")).to_have_text("1.png")
    expect(page.locator(".box.selected")).to_have_text("cat")


def test_a_key_gives_a_classifiers_image_its_class(page, start):
    write_set(count=2)
    for name in BOTH:
        Path("set", name).mkdir()
    visit(page, start(is_classifier=True))
    press(page, "2")
    expect_to_leave(page, 0)
    saved(page)
    assert Path("set/dog/0.png").exists()
    press(page, "Control+z")
    expect_to_leave(page, 1)
    saved(page)
    assert Path("set/0.png").exists()
