"""Two files are the same image if a person would say so, and two photos from one tripod are not."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from pydn.data.dataset import Identity, Sample, whole_image
from pydn.data.faults import Faults
from pydn.data.identity import compare, identified
from pydn.data.labels import NO_LABELS, label_path, read_labels
from tests.projects.world import pixels


def box(x):
    return np.array([[0, x, 0.5, 0.02, 0.02]], np.float32)


def same(*samples):
    faults = Faults()
    found = compare(identified(samples, {}, faults)).same
    assert faults == Faults()
    return found


@pytest.fixture
def save(tmp_path):
    def save(name, image, labels=NO_LABELS, size=(640, 480), quality=90):
        cv2.imwrite(str(tmp_path / name), cv2.resize(image, size), [cv2.IMWRITE_JPEG_QUALITY, quality])
        return Sample(tmp_path / name, labels)

    return save


@pytest.mark.parametrize(("size", "quality"), [((640, 480), 50), ((416, 416), 75), ((64, 48), 75)])
def test_a_photo_that_is_scaled_stretched_or_compressed_is_the_same(save, size, quality):
    photos = [save(f"{photo}.jpg", pixels(photo), box(0.5)) for photo in range(3)]
    assert same(*photos, save("copy.jpg", pixels(1), box(0.5), size, quality)) == [0, 1, 2, 1]


def test_frames_that_differ_only_in_a_small_object_are_told_apart_by_their_boxes(save):
    frames = [save(f"{x}.jpg", pixels(0), box(x), quality=int(100 * x)) for x in (0.7, 0.8)]
    assert same(*frames) == [0, 1]
    assert compare(identified(frames, {}, Faults())).alike == [0, 0]


def test_many_photos_from_a_fixed_camera_with_no_boxes_are_not_one_image(save):
    photos = [save(f"{quality}.jpg", pixels(0), whole_image(0), quality=quality) for quality in range(70, 90)]
    assert same(*photos[:3]) == [0, 0, 0]
    assert same(*photos, save("70.png", pixels(0), whole_image(0))) == [*range(20), 0]


def test_blank_images_are_the_same_only_by_their_bytes(save):
    blank = np.zeros((8, 8, 3), np.uint8)
    assert same(save("a.jpg", blank), save("b.jpg", blank, quality=50), save("c.jpg", blank)) == [0, 1, 0]


def test_every_copy_is_found_among_many_images():
    rng, count = np.random.default_rng(0), 3000
    looks = rng.integers(10, 246, size=(count, 288))
    looks = np.vstack([looks, looks + rng.integers(-3, 4, size=looks.shape)]).astype(np.uint8)
    identities = [
        Identity(str(number).encode(), look.tobytes() + b"\3", "") for number, look in enumerate(looks)
    ]
    samples = [
        Sample(Path(f"{number}.png"), NO_LABELS, identity=one) for number, one in enumerate(identities)
    ]
    assert compare(samples).same == [*range(count)] * 2


def test_no_photo_of_a_still_cameras_published_split_is_taken_for_one_on_another_side(corpus):
    folder = corpus / "datasets/chess"
    lists = {side: (folder / f"{side}.txt").read_text().split() for side in ("train", "valid", "test")}
    images = {folder / "images" / Path(line).name: side for side, lines in lists.items() for line in lines}
    firsts = same(*(Sample(image, read_labels(label_path(image), None, Faults())) for image in images))
    sides = list(images.values())
    assert [sides[first] for first in firsts] == sides
