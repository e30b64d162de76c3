import pytest

from pydn.tasks.sources import expand


@pytest.mark.parametrize("name", ["a[1].jpg", "deep/er/a.jpg"])
def test_a_folder_is_no_pattern_and_is_searched_deeper_if_it_has_no_images(tmp_path, name):
    image = tmp_path / "set [2]" / name
    image.parent.mkdir(parents=True)
    image.touch()
    assert expand(str(tmp_path / "set [2]")) == expand(str(image)) == [str(image)]
