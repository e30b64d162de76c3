"""Tracing a project's images back to the COCO files that they came from."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydn.data.data_file import DataFile
from pydn.data.dataset import CocoOrigin
from pydn.data.record import Source
from pydn.errors import PydnError
from pydn.projects.contents import Contents, read_contents
from pydn.projects.sources import read_source

log = logging.getLogger(__name__)


def coco_origins(data: DataFile, images: Sequence[Path], names: Sequence[str]) -> list[CocoOrigin | None]:
    """The ids that each listed image has in its source, whose categories go by the project's `names`."""
    home = data.home
    if not (home and home.record):
        return [None] * len(images)
    contents = read_contents(home, data)
    sources = [source for source in contents.record.sources if not source.is_in_place]
    by_image = dict(pair for source in sources for pair in _origins_in(source, contents, names))
    originals = {contents.place(entry.file): contents.place(entry.path) for entry in contents.entries}
    listed = map(home.absolute, images)
    return [by_image.get(originals.get(image, image)) for image in listed]


def _origins_in(
    source: Source, contents: Contents, names: Sequence[str]
) -> Iterator[tuple[Path, CocoOrigin]]:
    try:
        reading = read_source(contents, source, is_named=False)
    except PydnError:
        reading = None
    if reading is None:
        log.warning("%s cannot be read now, so any COCO ids that it has are not used.", source.path)
        return
    renamed = {own: names[class_id] for own, class_id in source.aliases.items() if class_id < len(names)}
    for sample in reading.dataset.samples:
        if sample.coco:
            categories = {renamed.get(own, own): number for own, number in sample.coco.categories.items()}
            yield sample.image, sample.coco._replace(categories=categories)
