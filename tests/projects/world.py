"""Photos that a test can tell apart by itself, and sets of them in each form."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from pydn.models.project_folder import find_project
from tests.squares import CFG

WIDTH, HEIGHT = 64, 48
DETECTOR_CFG = CFG.format(net="", head="")
CLASSIFIER_CFG = (
    "[net]\nbatch=4\nwidth=8\nheight=8\nchannels=3\nadam=1\nlearning_rate=0.02\nmax_batches=4\n"
    "[convolutional]\nfilters=4\nsize=1\nactivation=leaky\n[avgpool]\n"
    "[convolutional]\nfilters=2\nsize=1\nactivation=linear\n[softmax]\n"
)
MOST_PHOTOS = 200


@cache
def pixels(photo):
    coarse = np.random.default_rng(photo).integers(256, size=(6, 8, 3), dtype=np.uint8)
    return cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_LINEAR)


def write_photo(path, photo, scale=1):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    assert cv2.imwrite(str(path), cv2.resize(pixels(photo), None, fx=scale, fy=scale))
    return path


def photo_in(path):
    """Which photo a file shows, by no code of pydn's."""
    return int(np.abs(_thumbnails() - _thumbnail(cv2.imread(str(path)))).sum(1).argmin())


def _thumbnail(image):
    return cv2.resize(image, (8, 6), interpolation=cv2.INTER_AREA).ravel().astype(int)


@cache
def _thumbnails():
    return np.array([_thumbnail(pixels(photo)) for photo in range(MOST_PHOTOS)])


def box_of(photo, shift=0):
    """Corners in whole pixels."""
    left, top = 4 + photo % 20 + shift, 4 + photo % 13
    return left, top, left + 24, top + 20


def row(class_id, corners):
    left, top, right, bottom = corners
    box = (
        (left + right) / 2 / WIDTH,
        (top + bottom) / 2 / HEIGHT,
        (right - left) / WIDTH,
        (bottom - top) / HEIGHT,
    )
    return f"{class_id} {' '.join(f'{value:.6f}' for value in box)}\n"


def voc(name, corners, scale=1):
    edges = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
    box = "".join(f"<{key}>{value * scale}</{key}>" for key, value in edges)
    return f"<annotation><object><name>{name}</name><bndbox>{box}</bndbox></object></annotation>"


def write_set(folder, photos, names=("cat", "dog"), name="p{}.png"):
    """A darknet set, in which the photos take turns at the classes."""
    for photo in photos:
        image = write_photo(Path(folder, name.format(photo)), photo)
        image.with_suffix(".txt").write_text(row(photo % len(names), box_of(photo)))
    Path(folder, "classes.txt").write_text("\n".join(names))


def write_voc(folder, photos, names=("cat", "dog"), name="p{}.png"):
    for photo in photos:
        image = write_photo(Path(folder, name.format(photo)), photo)
        image.with_suffix(".xml").write_text(voc(names[photo % len(names)], box_of(photo)))


def write_classes(folder, photos, names=("cat", "dog")):
    for photo in photos:
        write_photo(Path(folder, names[photo % len(names)], f"p{photo}.png"), photo)


def listed(folder):
    """Each line of each list, as its side and its file."""
    data = find_project(Path(folder)).data
    sides = (side for side in ("train", "valid", "test") if getattr(data, side))
    return [(side, image) for side in sides for _, image in data.images(side)]


def sides(folder):
    return {photo_in(image): side for side, image in listed(folder)}


def names_of(folder):
    return find_project(Path(folder)).data.file("names").read_text().splitlines()


def classes(folder):
    """The class of each listed photo's first box, as darknet reads it."""
    names = names_of(folder)
    rows = {photo_in(image): image.with_suffix(".txt").read_text().split() for _, image in listed(folder)}
    return {photo: names[int(words[0])] for photo, words in rows.items()}


def outputs(weights, names):
    """For each class, the bias of its output in weights of one of the cfgs above, which is a mark of it."""
    values = np.fromfile(weights, "<f4")
    channels, lead = (16, 5) if len(values) > 1000 else (4, 0)
    biases = values[-(lead + len(names)) * (channels + 1) :][lead:]
    return dict(zip(names, biases.tolist(), strict=False))


def visible(folder):
    """The bytes of every file that is not hidden."""
    files = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    return {
        path: Path(folder, path).read_bytes() for path in files if not any(p[0] == "." for p in path.parts)
    }
