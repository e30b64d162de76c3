from pathlib import PurePosixPath

import pytest

from pydn.data.path_labels import PathLabels
from pydn.errors import PydnError

LABELS = ["cat", "caterpillar", "dog", "hot dog", "1", "10", "n01440764"]


def match(path, labels=LABELS):
    class_id, is_word = PathLabels(labels).match(PurePosixPath(path))
    return labels[class_id], is_word


@pytest.mark.parametrize(
    ("path", "label"),
    [
        ("caterpillar/a.jpg", "caterpillar"),
        ("train/7_caterpillar.png", "caterpillar"),
        ("train/7_cat.png", "cat"),
        ("Cat/with_a_dog.jpg", "cat"),
        ("cats/a.jpg", "cat"),
        ("hot dog/a.jpg", "hot dog"),
        ("cats_and_dogs/train/dog.77.jpg", "dog"),
        ("digits/a_10.png", "10"),
        ("val/n01440764_235.JPEG", "n01440764"),
        ("dogBarking.jpg", "dog"),
    ],
)
def test_a_folder_or_a_word(path, label):
    assert match(path) == (label, True)


def test_darknets_substring_is_the_last_resort():
    assert match("x/bulldog.jpg") == ("dog", False)


@pytest.mark.parametrize(
    ("path", "labels", "message"),
    [
        ("cat_and_dog.jpg", LABELS, "could be cat or dog"),
        ("bird.jpg", LABELS, "none of the labels"),
        ("crane/a.jpg", ["crane", "crane"], "two classes have the label crane"),
    ],
)
def test_an_unclear_class_is_an_error(path, labels, message):
    with pytest.raises(PydnError, match=message):
        match(path, labels)
