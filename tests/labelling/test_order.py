"""The order in which images are asked for."""

from itertools import islice
from pathlib import Path

import numpy as np

from pydn.labelling.drafting import Seen
from pydn.labelling.order import asking_order
from pydn.labelling.photos import Photo


def photos(count, lot="train"):
    return [Photo(Path(f"{number}.jpg"), lot=lot) for number in range(count)]


def test_of_images_that_are_equally_unlike_the_most_doubtful_comes_first():
    left = photos(3)
    seen = {
        photo: Seen(100 * look, doubt=doubt)
        for photo, look, doubt in zip(left, np.eye(3), (1, 3, 2), strict=True)
    }
    assert list(asking_order(left, [], seen, left)) == [left[1], left[2], left[0]]


def test_near_copies_wait_for_every_other_scene():
    done, *left = every = photos(13)
    scene = {photo: number // 4 for number, photo in enumerate(every)}
    rng = np.random.default_rng(0)
    looks = {photo: 200 * np.eye(4)[scene[photo]] + rng.normal(size=4) for photo in every}
    seen = {photo: Seen(looks[photo], doubt=4 - scene[photo]) for photo in every}
    asked = islice(asking_order(left, [done], seen, left), 3)
    assert [scene[photo] for photo in asked] == [1, 2, 3]


def test_the_model_has_no_say_in_the_fifth_that_is_held_out():
    held_out, others = photos(3, "valid"), photos(8)
    left = held_out + others
    seen = {photo: Seen(np.eye(11)[number], doubt=number) for number, photo in enumerate(left)}
    asked = list(asking_order(left, [], seen, left))
    assert [asked.index(photo) for photo in held_out] == [2, 7, 10]
    assert set(asked) == set(left)


def test_images_that_the_model_has_not_seen_come_in_their_random_order():
    left = photos(4)
    assert list(asking_order(left, [], {left[2]: Seen(np.ones(3))}, [left[2]])) == [
        left[n] for n in (2, 0, 1, 3)
    ]
