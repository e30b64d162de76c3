import numpy as np
import pytest

from pydn.errors import PydnError
from pydn.training.cache import ImageCache
from pydn.vision.images import write_image


@pytest.fixture
def paths(tmp_path):
    rng = np.random.default_rng(0)
    paths = [tmp_path / f"{number}.png" for number in range(3)]
    for path in paths:
        write_image(path, rng.integers(0, 256, (60, 120, 3), np.uint8))
    return paths


def test_images_are_kept_up_to_the_limit(paths):
    cache = ImageCache(limit=50_000)
    images = [cache.read(path) for path in paths]
    for path in paths:
        path.unlink()
    assert cache.size <= 50_000
    assert cache.read(paths[0]) is images[0]
    assert cache.read(paths[1]) is images[1]
    with pytest.raises(PydnError, match="no such file"):
        cache.read(paths[2])


@pytest.mark.parametrize(
    ("enough", "shape"), [((30, 30), (30, 60)), ((90, 10), (45, 90)), ((99, 99), (60, 120))]
)
def test_an_image_shrinks_to_cover_what_is_enough_whether_kept_or_not(paths, enough, shape):
    kept = ImageCache(enough).read(paths[0])
    assert kept.shape[:2] == shape
    assert not kept.flags.writeable
    np.testing.assert_array_equal(kept, ImageCache(enough, limit=0).read(paths[0]))
