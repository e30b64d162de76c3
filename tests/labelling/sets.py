"""Folders to label, and a model whose drafts a test decides."""

from pathlib import Path

from pydn.labelling.drafting import Seen
from pydn.labelling.opening import open_collection
from pydn.labelling.photos import Box
from pydn.labelling.pictures import look_of
from pydn.vision.images import read_image
from tests.projects.world import write_photo

CAT = Box("cat", 0.25, 0.5, 0.2, 0.4)
DOG = Box("dog", 0.75, 0.5, 0.3, 0.2)
CAT_ROW = "0.250000 0.500000 0.200000 0.400000\n"
DOG_ROW = "0.750000 0.500000 0.300000 0.200000\n"


def write_set(folder="set", count=3, names=None, first=0):
    """Photos without labels."""
    for number in range(first, first + count):
        write_photo(f"{folder}/{number}.png", number)
    if names:
        Path(folder, "classes.txt").write_text("".join(f"{name}\n" for name in names))
    return Path(folder)


def opened(*sources, out=None, **settings):
    sources = [Path(source) for source in sources or ["set"]]
    return open_collection(sources, Path(out or sources[0]), **settings)


def label(collection, photo, *boxes, is_done=True):
    collection.save(photo, collection.version(photo), boxes, is_done=is_done)


def drafted(box):
    return Box.of(box.name, box.place, is_draft=True)


def without_processes(monkeypatch):
    """Starting a worker takes a second."""
    monkeypatch.setattr("pydn.labelling.worker.Worker.call", lambda _, function, *more: function(*more))


def finding(monkeypatch, *boxes):
    """Have a model that is sure of these boxes in every image, as far as their classes are asked for."""

    def see(path, names):
        drafts = [drafted(box) for box in boxes if box.name in names]
        return Seen(look_of(read_image(path)), drafts, [(box, 0.9) for box in drafts])

    without_processes(monkeypatch)
    monkeypatch.setattr("pydn.labelling.drafting.load", lambda *_: [box.name for box in boxes])
    monkeypatch.setattr("pydn.labelling.drafting.see", see)
