"""The images that a set had when its project last looked, by which those that were added are known.

The project's lists cannot tell: an image that is in none may have been struck out on purpose.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pydn.data.labels import label_files
from pydn.data.readers.documents import read_json
from pydn.errors import PydnError
from pydn.files.reading import exists, files_under, identity, reading
from pydn.formats.home import Home, checksum
from pydn.projects.converted import changes, is_converted, read_ledger
from pydn.projects.files import SEEN, relative
from pydn.projects.sources import folder_of_set, recorded_place
from pydn.projects.survey import Survey, is_of_a_run, is_pydns
from pydn.vision.images import is_image


class Sighting(NamedTuple):
    split: str  # the one that the set put it in, if any
    labels: int | None  # the `checksum` of its label file


Sightings = dict[Path, Sighting]


def sightings(found: Survey, declared: Mapping[str, Sequence[Path]]) -> Sightings:
    splits, seen = {image: key for key, images in declared.items() for image in images}, Sightings()
    for image, label in (dict.fromkeys(splits) | found.labels).items():
        seen[image] = Sighting(splits.get(image, ""), None)
        if label:
            with reading(label, "a label file") as file:
                seen[image] = seen[image]._replace(labels=checksum(file.read()))
    return seen


def seen_text(seen: Sightings, project: Path) -> str:
    return json.dumps({relative(image, project): own for image, own in seen.items()}) + "\n"


def read_seen(home: Home) -> Sightings:
    """Empty for a project that kept no such record."""
    if not exists(path := home.folder / SEEN):
        return {}
    written = read_json(path, dict[str, Sighting], "a project's record of its images")
    return dict(zip(map(Path.absolute, home.locate_all(list(written), path)), written.values(), strict=True))


def pending(home: Home, listed: Collection[Path], has_boxes: bool) -> list[PydnError]:
    """A notice for each file of a project's set that an update would take in, or could with a label."""
    folder, root = folder_of_set(home, list(listed)), home.folder.resolve()
    seen = {identity(image): own for image, own in read_seen(home).items()}
    known, added, unlabelled, changed = set(map(identity, listed)), [], [], list[Path]()
    for image in (image for image in _images_in(folder, root) if identity(image) not in known):
        before = seen.get(identity(image))
        if has_boxes and not label_files(image):
            unlabelled += [image] * (bool(seen) and before is None)
        elif before is None or (has_boxes and before.labels is None):
            added.append(image)
    if is_converted(folder):
        export = recorded_place(home, (ledger := read_ledger(root)).folder)
        new, changed = changes(ledger, export, _images_in(export, root))
        added += new
    update = "`pydn new PROJECT -update`"
    kinds = (
        (added, "this image is not in the project yet", f"Take it in with {update}."),
        (unlabelled, "this new image has no label file", f"Label it, and run {update}."),
        (changed, "these labels have changed since they were converted", f"Convert them with {update}."),
    )
    return [PydnError(cause, path=path, fix=fix) for paths, cause, fix in kinds for path in paths]


def _images_in(folder: Path, project: Path) -> list[Path]:
    files = files_under(folder, partial(is_pydns, project=project)) if exists(folder) else []
    return [path for path in files if is_image(path) and not is_of_a_run(path, folder)]
