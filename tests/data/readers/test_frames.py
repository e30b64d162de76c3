"""Label files that state another size than their image has."""

import numpy as np
import pytest
from PIL import Image

from pydn.vision.images import read_image
from tests.data.readers.sets import BOX, PHOTO, boxes, noticed, photo, read, read_with_errors, voc, voc_object


@pytest.mark.parametrize("size", [(100, 50), (0, 0)])
def test_boxes_refer_to_the_turned_photo(tmp_path, size):
    export = read(tmp_path, {"a.jpg": photo((50, 100), 6), "a.xml": voc(size=size)})
    assert (boxes(export), export.faults.notices) == ({"a.jpg": [("cat", *BOX)]}, [])


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_a_box_on_the_stored_photo_stays_on_its_object(tmp_path, orientation, suffix):
    image, exif = Image.new("RGB", (100, 50)), Image.Exif()
    image.paste("white", (10, 5, 40, 25))
    exif[274] = orientation
    image.save(path := tmp_path / f"a.{suffix}", exif=exif)
    export = read(tmp_path, {path.name: path.read_bytes(), "a.xml": voc(voc_object("cat", (10, 5, 40, 25)))})
    ys, xs = np.nonzero(read_image(path)[..., 0] > 128)
    seen = [0, (xs.mean() + 0.5) / 50, (ys.mean() + 0.5) / 100, 20 / 50, 30 / 100]
    np.testing.assert_allclose(export.samples[0].labels, [seen], atol=1e-6)
    assert noticed(export, "EXIF") == 1


@pytest.mark.parametrize("size", [(200, 100), (50, 25)])
def test_a_photo_resized_after_labelling(tmp_path, size):
    export = read(tmp_path, {"a.jpg": photo(size), "a.xml": voc()})
    assert boxes(export) == {"a.jpg": [("cat", *BOX)]}
    assert noticed(export, "resized") == 1


@pytest.mark.parametrize("size", [(50, 100), (70, 50), (32, 32)])
def test_a_photo_of_other_proportions_is_an_error(tmp_path, size):
    export = read_with_errors(
        tmp_path, {"a.jpg": PHOTO, "a.xml": voc(), "b.jpg": photo(size), "b.xml": voc()}
    )
    (error,) = export.faults.errors
    assert f"b.xml: the labels say that b.jpg is 100x50, but it is {size[0]}x{size[1]}" in str(error)
    assert list(boxes(export)) == ["a.jpg"]


@pytest.mark.parametrize(("stated", "orientation"), [((50, 100), 6), ((50, 25), 1)])
def test_a_size_that_one_box_belies_is_not_believed_of_any(tmp_path, stated, orientation):
    image = photo((50, 100), 6) if orientation == 6 else PHOTO
    files = {
        "a.xml": voc(voc_object("cat", (1, 1, 20, 20)), size=stated),
        "b.xml": voc(voc_object("cat", (60, 0, 100, 50)), size=stated),
        "c.xml": voc(),
    }
    export = read_with_errors(tmp_path, files | dict.fromkeys(("a.jpg", "b.jpg", "c.jpg"), image))
    assert [error.path.name for error in export.faults.errors] == ["a.xml", "b.xml"]
    assert boxes(export) == {"c.jpg": [("cat", *BOX)]}


def test_boxes_are_cut_to_the_image(tmp_path):
    objects = [voc_object("cat", corners) for corners in ((-10, 0, 50, 60), (5, 5, 5, 9), (110, 0, 120, 9))]
    export = read(tmp_path, {"a.jpg": PHOTO, "a.xml": voc(*objects)})
    assert boxes(export) == {"a.jpg": [("cat", 0.25, 0.5, 0.5, 1)]}
    assert (noticed(export, "is cut"), noticed(export, "no area")) == (1, 2)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif", "heic"])
def test_the_size_is_the_one_that_pydn_decodes(tmp_path, suffix):
    import pillow_heif.HeifImagePlugin  # noqa: F401

    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (50, 100)).save(path := tmp_path / f"a.{suffix}", exif=exif.tobytes())
    height, width, _ = read_image(path).shape
    export = read(tmp_path, {path.name: path.read_bytes(), "a.xml": voc(size=(0, 0))})
    np.testing.assert_allclose(
        export.samples[0].labels, [[0, 30 / width, 20 / height, 40 / width, 20 / height]]
    )


def test_an_unreadable_image_needs_a_stated_size(tmp_path):
    export = read_with_errors(tmp_path, {"a.jpg": "", "a.xml": voc(), "b.jpg": "", "b.xml": voc(size=(0, 0))})
    assert boxes(export) == {"a.jpg": [("cat", *BOX)]}
    assert [error.path.name for error in export.faults.errors] == ["b.jpg"]
