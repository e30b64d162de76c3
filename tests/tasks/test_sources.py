from itertools import count

import pytest

from pydn.tasks.sources import ahead, expand


def test_reading_ahead_is_bounded_and_keeps_the_order():
    numbers = count()
    results = ahead(lambda number: 10 * number, numbers, depth=2)
    assert [next(results)[1].result() for _ in range(5)] == [0, 10, 20, 30, 40]
    assert next(numbers) == 5 + 2


def test_a_failure_belongs_to_its_own_item():
    (_, bad), (_, good) = [(item, future.exception()) for item, future in ahead(lambda x: 1 / x, [0, 1])]
    assert isinstance(bad, ZeroDivisionError)
    assert good is None


@pytest.mark.parametrize("name", ["a[1].jpg", "deep/er/a.jpg"])
def test_a_folder_is_no_pattern_and_is_searched_deeper_if_it_has_no_images(tmp_path, name):
    image = tmp_path / "set [2]" / name
    image.parent.mkdir(parents=True)
    image.touch()
    assert expand(str(tmp_path / "set [2]")) == expand(str(image)) == [str(image)]
