from pathlib import Path

import numpy as np
import pytest

from pydn.errors import PydnError
from pydn.vision.images import encode_image
from tests.data.readers.sets import PHOTO, noticed, read


def read_images(folder, names, **options):
    return read(folder, dict.fromkeys(names.split(), PHOTO), **options)


def places(dataset):
    return {
        sample.image.stem: (dataset.names[sample.class_ids[0]], sample.side) for sample in dataset.samples
    }


@pytest.mark.parametrize(
    "layout",
    [
        "{side}/{name}",
        "{side}ing_set/{name}",
        "data/{Side}Set/{name}",
        "seg_{side}/seg_{side}/{name}",
        "{name}/{side}",
        "data/{name}/{Side}ing",
        "{side}/{name}/images",
    ],
)
def test_sides_and_classes_in_any_order(tmp_path, layout):
    expected = {f"{name}{side}": (name, side) for name in ("moth", "wasp") for side in ("train", "test")}
    paths = [
        f"{layout.format(name=name, side=side, Side=side.title())}/{stem}.jpg"
        for stem, (name, side) in expected.items()
    ]
    dataset = read_images(tmp_path, " ".join(paths))
    assert not dataset.has_boxes
    assert places(dataset) == expected


@pytest.mark.parametrize("above", ["", "valid/"])
@pytest.mark.parametrize(
    "names", [("bus", "train"), ("image", "text"), ("invalid", "valid"), ("bullet_train", "freight_train")]
)
def test_a_class_may_have_a_name_that_means_more_elsewhere(tmp_path, above, names):
    dataset = read_images(tmp_path, " ".join(f"{above}{name}/{name}.jpg" for name in names))
    assert places(dataset) == {name: (name, "valid" if above else None) for name in names}


@pytest.mark.parametrize("stray", ["x.jpg", "data/train/x.jpg", "data/test/x.jpg", "data/to_predict/x.jpg"])
def test_a_stray_image_makes_no_class(tmp_path, stray):
    dataset = read_images(tmp_path, f"data/train/cat/a.jpg data/train/dog/b.jpg {stray}")
    assert dataset.names == ["cat", "dog"]
    assert [image.stem for image in dataset.unlabelled] == ["x"]


@pytest.mark.parametrize(
    "names",
    ["image/a.jpg label/a.png", "train_images/a.jpg train_masks/a_mask.gif", "photos/a.jpg GT/a.png"],
)
def test_photos_and_their_masks_are_no_two_classes(tmp_path, names):
    with pytest.raises(PydnError, match=r"mask of another.*COCO"):
        read_images(tmp_path, names)


@pytest.mark.parametrize("mask", ["{0}/masks/{0}.png", "{0}/images/{0}_mask.png"])
def test_masks_inside_the_classes_are_left_out(tmp_path, mask):
    dataset = read_images(tmp_path, " ".join(f"{n}/images/{n}.jpg {mask.format(n)}" for n in ("cat", "dog")))
    assert places(dataset) == {"cat": ("cat", None), "dog": ("dog", None)}
    assert noticed(dataset, "masks of others (2,") == 1


@pytest.mark.parametrize("names", ["mask/1.jpg no_mask/1.jpg", "face/1.jpg mask/2.jpg"])
def test_a_mask_may_be_a_class(tmp_path, names):
    assert len(read_images(tmp_path, names).samples) == 2


def test_photos_of_masks_are_a_class_though_they_are_numbered_like_the_others(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    photo = encode_image(Path("1.png"), pixels)
    names = ["helmet", "mask", "none"]
    assert read(tmp_path, {f"{name}/1.png": photo for name in names}).names == names


def test_one_class_is_enough_only_for_a_project_that_exists(tmp_path):
    with pytest.raises(PydnError, match="have no labels"):
        read_images(tmp_path, "cat/a.jpg")
    assert read_images(tmp_path, "cat/a.jpg", classes=2).names == ["cat"]


def test_lists_and_names_of_its_own(tmp_path):
    files = {"cat/a.jpg": PHOTO, "dog/b.jpg": PHOTO, "val.txt": "dog/b.jpg", "labels.txt": "dog\ncat"}
    dataset = read(tmp_path, files)
    assert dataset.names == ["dog", "cat"]
    assert places(dataset) == {"a": ("cat", None), "b": ("dog", "valid")}
    with pytest.raises(PydnError, match="they differ in ant"):
        read(tmp_path, {"labels.txt": "dog\ncat\nant"})
