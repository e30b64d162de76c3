"""Names, image lists, class maps and trees."""

from functools import partial

import numpy as np
import pytest

from pydn.data.lists import read_image_list
from pydn.errors import PydnError
from pydn.formats.lists import read_class_map, read_names
from pydn.formats.tree import read_tree


def write(folder, text):
    (folder / "file").write_text(text)
    return folder / "file"


def test_names(tmp_path):
    assert read_names(write(tmp_path, "traffic light\n#1\n\n"), 2) == ["traffic light", "#1"]


def test_blank_lines_are_classes_only_if_the_count_needs_them(tmp_path, caplog):
    path = write(tmp_path, "cat\n\ndog\n\n")
    assert (read_names(path, 2), caplog.text) == (["cat", "dog"], "")
    assert read_names(path, 3) == ["cat", "1", "dog"]
    assert "file:2: each blank line" in caplog.text
    with pytest.raises(PydnError, match="has 2 names, but the network has 4"):
        read_names(path, 4)


def test_an_image_list(tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "images/a b.jpg").touch()
    paths = read_image_list(write(tmp_path, '# photos\nimages/a b.jpg\n"images\\a b.jpg"\nabsent.jpg\n'))
    assert paths == [str(tmp_path / "images/a b.jpg")] * 2 + ["absent.jpg"]


def test_a_class_map(tmp_path):
    assert read_class_map(write(tmp_path, "4\n0\n"), 5) == [4, 0]


def test_a_tree(tmp_path):
    tree = read_tree(write(tmp_path, "animal -1\nthing\t-1\nguide dog 0\ncat 0\ncar 1\npuppy 2\n"))
    assert tree.names[2] == "guide dog"
    assert tree.groups.tolist() == [0, 0, 1, 1, 2, 3]
    assert tree.is_leaf.tolist() == [False, False, False, True, True, True]
    assert tree.lineage(5) == [5, 2, 0]
    paths = tree.path_probabilities(np.array([0.5, 0.5, 0.2, 0.8, 1, 0.5]))
    assert paths == pytest.approx([0.5, 0.5, 0.1, 0.4, 0.5, 0.05])


five_classes = partial(read_class_map, classes=5)


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        *((reader, "\n", "empty") for reader in (read_names, read_image_list, five_classes, read_tree)),
        (partial(read_names, classes=3), "a\nb\n", "2 names, but the network has 3"),
        (five_classes, "1\n5\n", ":2: expected a class from 0 to 4"),
        (five_classes, "-1\n", ":1: expected a class"),
        (read_tree, "a -1\nb\n", ":2: expected a name and its parent"),
        (read_tree, "a -1\nb 1\n", ":2: .*a parent must come before"),
    ],
)
def test_mistakes(tmp_path, reader, text, message):
    with pytest.raises(PydnError, match=message):
        reader(write(tmp_path, text))
