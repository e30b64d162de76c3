"""A project's next round: it takes in new images and classes, and goes on from what it has learnt."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pydn.backends.reference import Backend
from pydn.data.data_file import DIFFICULT_KEYS, DataFile
from pydn.data.faults import Faults
from pydn.data.readers.splits import SPLITS
from pydn.errors import PydnError, argument
from pydn.files.reading import exists, identity
from pydn.files.text import read_lines
from pydn.formats.home import Home, Record, checksum
from pydn.formats.lists import listed_images, read_names, renumbered
from pydn.models.project_folder import ProjectFolder, find_project, pretrained_path
from pydn.network import storage
from pydn.network.cfg_edits import edited
from pydn.network.classes import Origins, carried_values, class_count, class_edits
from pydn.network.graph import Graph
from pydn.network.loading import load_graph, load_network
from pydn.projects.converted import CONVERTED, convert, is_converted
from pydn.projects.files import SEEN, ProjectFiles
from pydn.projects.holdout import Classes, hold_out
from pydn.projects.names import numbered_names
from pydn.projects.new import MOST_UNNAMED_CLASSES, box_reader, difficult_lists
from pydn.projects.seen import Sightings, read_seen, seen_text, sightings
from pydn.projects.sources import export_in, folder_of_set, recorded_place, set_folder
from pydn.projects.split import Splits, declared_splits
from pydn.projects.start import replacing_model
from pydn.projects.survey import Survey, survey, warn_left_out
from pydn.training.runs import are_alike, holding

log = logging.getLogger(__name__)


class Additions(NamedTuple):
    """What an update has changed in a project."""

    folder: Path  # the set's
    images: dict[str, int]  # added to each list
    classes: list[str]
    relabelled: int
    removed: int

    def __str__(self) -> str:
        images = ", ".join(f"{count:,} {key}" for key, count in self.images.items() if count)
        parts = {
            "new images": images,
            "new classes": ", ".join(self.classes),
            "images with changed labels": self.relabelled,
            "images that are gone": self.removed,
        }
        changed = "; ".join(f"{what}: {value}" for what, value in parts.items() if value)
        return f"{self.folder}: {changed or 'nothing is new'}"

    @property
    def is_empty(self) -> bool:
        return not (any(self.images.values()) or self.classes or self.relabelled or self.removed)


def update_project(folder: Path, source: Path | None = None) -> Additions:
    """From the source that the project was made of, unless another is named.

    Every image keeps its list, and the cfg all that does not depend on the classes. If anything is new, the
    last run is set aside, and its best weights are those that the next one starts from.
    """
    project = find_project(folder)
    data, home, files = project.data, Home(folder), ProjectFiles(folder)
    record, backup = home.record or Record(data.path.name), data.folder("backup")
    old, is_trained = _with_weights(project)
    lists = {key: _listed(data, key) for key in SPLITS if getattr(data, key)}
    names_key = "names" if data.names or not data.labels else "labels"
    names_file = data.companion(getattr(data, names_key) or "")
    own_names = read_names(names_file if names_file.is_file() else data.file(names_key))
    with holding(backup):
        source, found = _survey(home, source, _joined(lists), own_names)
    if found.has_boxes != bool(old.detectors):
        cause = f"these images have {'' if found.has_boxes else 'no '}boxes, unlike those of {folder}"
        raise PydnError(cause, path=found.folder)

    own_lists = {identity(data.file(key)) for key in lists}
    found = replace(
        found, lists={k: path for k, path in found.lists.items() if identity(path) not in own_lists}
    )
    declared, _ = declared_splits(found)
    before, now = read_seen(home), sightings(found, declared)
    moved = _moved(_joined(lists), list(dict.fromkeys([*found.images, *_joined(declared)])))
    splits = {key: [moved[image] for image in images if image in moved] for key, images in lists.items()}
    gone = [image for image in _joined(lists) if image not in moved]
    warn_left_out(gone, "listed images", "are gone")
    new = _new_images(found, _joined(splits), before, now)

    names, classes = _classes(found, own_names, names_file, [*_joined(splits), *new])
    added = _assign(new, splits, declared, found.folder, classes)
    splits = {key: own for key in SPLITS if (own := splits.get(key, []) + added[key])}
    if "train" not in splits:
        raise PydnError("no training image is left", path=data.file("train"), fix=_name_the_set(folder))
    known = record.names if len(record.names) == class_count(old) else own_names[: class_count(old)]
    origins = _origins(known, names)
    additions = Additions(
        source,
        {key: len(added[key]) for key in SPLITS},
        [name for name, origin in zip(names, origins, strict=True) if origin is None],
        sum(a in before and b in now and before[a].labels != now[b].labels for a, b in moved.items()),
        len(gone),
    )

    keys, checksums = _add_lists(files, data, record, splits, found, moved)
    if names != own_names:
        keys[names_key] = files.add(_name_for(files, data, names_key), _text(names))
        keys |= {"labels": keys[names_key]} if data.labels and data.labels == data.names else {}
    files.add(data.path.name, _with_keys(data, keys | {"classes": str(len(names))}))
    files.add(SEEN, seen_text(before | now, files.root))
    changes_classes = origins != list(range(class_count(old)))
    if changes_classes:
        files.add(project.cfg.name, edited(old, class_edits(old, origins)))
    starts_anew = (is_trained or project.start) if changes_classes else is_trained and not additions.is_empty
    has_learnt = is_trained if starts_anew else record.start_is_trained
    record = replace(record, lists=checksums, names=names, start_is_trained=has_learnt)
    files.add_record(record, source, found.folder)
    if starts_anew:
        with replacing_model(project.cfg, backup):
            files.commit()
            _write_start(project.cfg, old, origins if changes_classes else None)
    else:
        files.commit()
    return additions


def _with_weights(project: ProjectFolder) -> tuple[Graph, bool]:
    """The graph with the project's best values, and whether those were trained in it."""
    trained = None
    with suppress(PydnError):
        trained = project.trained_weights()
    if weights := trained or project.start:
        return load_network(project.cfg, weights, Backend(), seed=0).graph, trained is not None
    return load_graph(project.cfg), False


def _write_start(cfg: Path, old: Graph, origins: Origins | None) -> None:
    graph, backend = old, Backend()
    if origins:
        graph = load_graph(cfg, dialect=old.dialect, quiet=True)
        storage.assign(graph, carried_values(old, graph, origins), backend, seed=0)
    storage.save(graph, backend, 0, pretrained_path(cfg))


def _survey(home: Home, named: Path | None, listed: list[Path], names: list[str]) -> tuple[Path, Survey]:
    """The source, and the set that it gives. One whose own label files are in use is never converted."""
    root, last = home.folder.resolve(), folder_of_set(home, listed)
    source = named or (
        recorded_place(home, home.record.source) if home.record and home.record.source else last
    )
    if not named and not exists(source):
        if not exists(last):
            raise PydnError(
                "the project's set is no longer here", path=source, fix=_name_the_set(home.folder)
            )
        log.warning("%s is no longer there, so only %s is read.", source, last)
        return source, survey(last, root)
    place = source.resolve()
    is_foreign = named and not any(image.is_relative_to(place) for image in listed)
    if (is_converted(last) or is_foreign) and (export := export_in(source, root)):
        convert(export, root, place, names)
        return source, survey(root / CONVERTED, root)
    return source, survey(set_folder(source, root), root)


def _name_the_set(project: Path) -> str:
    return f"Name the set where it is now, with {argument('out', str(project))}."


def _moved(listed: Sequence[Path], images: Sequence[Path]) -> dict[Path, Path]:
    """Where each listed image is now, unless it is gone. The set's copy stands in for one elsewhere."""
    by_identity, known = {identity(image): image for image in images}, set(listed)
    moved = {image: image for image in images if image in known}
    moved |= {old: by_identity[identity(old)] for old in known - moved.keys() if identity(old) in by_identity}
    namesakes = defaultdict(list)
    for image in set(images) - set(moved.values()):
        namesakes[image.name].append(image)
    for old in (image for image in listed if image not in moved):
        fitting = [image for image in namesakes[old.name] if not exists(old) or are_alike(old, image)]
        for depth in range(2, len(old.parts)):
            fitting = [image for image in fitting if image.parts[-depth:] == old.parts[-depth:]] or fitting
        if len(fitting) == 1:
            namesakes[old.name].remove(fitting[0])
            moved[old] = fitting[0]
        elif exists(old):
            moved[old] = old
    return moved


def _new_images(found: Survey, listed: Sequence[Path], before: Sightings, now: Sightings) -> list[Path]:
    """One that was left out before stays out, unless it has since got labels or a split."""
    earlier = {identity(image): own for image, own in before.items()}
    usable, new = set(found.images), []
    for image in sorted(now.keys() - set(listed)):
        was, (split, labels) = earlier.get(identity(image)), now[image]
        is_changed = (
            was is None or split not in ("", was.split) or (was.labels is None and labels is not None)
        )
        new += [image] * (is_changed and (image in usable or bool(split and labels is not None)))
    return new


def _classes(found: Survey, own: list[str], path: Path, images: Sequence[Path]) -> tuple[list[str], Classes]:
    """The project's names and the set's further ones, and the classes of an image."""
    if not found.has_boxes:
        further = sorted({image.parent.name for image in images} - set(own))
        return own + further, lambda image: [image.parent.name]
    theirs = read_names(found.names) if found.names else []
    if (class_id := renumbered(own, theirs)) is not None:
        cause = f"class {class_id} is {theirs[class_id]} here, but {own[class_id]} in {path}"
        fix = "If all label files go by this file now, copy it over that one. Or add new classes at the end."
        raise PydnError(cause, path=found.names, fix=fix)
    is_unnamed = not theirs and own == numbered_names(len(own))
    names, faults = own + theirs[len(own) :], Faults()
    boxes = box_reader(MOST_UNNAMED_CLASSES if is_unnamed else len(names), faults)
    highest = max((boxes(image)[:, 0].max(initial=0) for image in images), default=0)
    if faults.errors:
        log.info("A new class needs its name at the end of %s.", found.names or path)
    faults.settle()
    names += numbered_names(int(highest) + 1)[len(names) :]
    return names, lambda image: set(boxes(image)[:, 0].tolist())


def _origins(old: Sequence[str], new: Sequence[str]) -> Origins:
    """By name. A class whose name is new, in the place of one that is gone, was renamed."""
    gone = {class_id for class_id, name in enumerate(old) if name not in new}
    numbers = {name: class_id for class_id, name in enumerate(old)}
    stays = {class_id for class_id, pair in enumerate(zip(old, new, strict=False)) if pair[0] == pair[1]}
    return [i if i in stays else numbers.get(name, i if i in gone else None) for i, name in enumerate(new)]


def _assign(new: Sequence[Path], splits: Splits, declared: Splits, root: Path, classes: Classes) -> Splits:
    """The new images of each list: as the set says, or else as a new project would have them."""
    sure = {image: key for key, images in declared.items() for image in images}
    sure = {image: key for image, key in sure.items() if key != "train" or "valid" in declared}
    added = {key: [image for image in new if sure.get(image) == key] for key in SPLITS}
    if free := [image for image in new if image not in sure]:
        # A test image counts as held out, so that its copies and neighbours are not trained on.
        sides = {image: key != "train" for key in SPLITS for image in (*splits.get(key, ()), *added[key])}
        drawn = hold_out([*sides, *free], root, classes, sides)
        for image in (image for image in free if image in drawn):
            added["valid" if drawn[image] else "train"].append(image)
    return added


def _add_lists(
    files: ProjectFiles,
    data: DataFile,
    record: Record,
    splits: Splits,
    found: Survey,
    moved: dict[Path, Path],
) -> tuple[dict[str, str | None], dict[str, int]]:
    """The keys of the .data file, and the record's checksums. A list that was the user's stays theirs."""
    twins = {
        moved[image]: twin
        for key, twin_key in DIFFICULT_KEYS.items()
        if getattr(data, twin_key)
        for image, twin in zip(_listed(data, key), _listed(data, twin_key), strict=False)
        if image in moved
    }
    write = files.with_labels if found.has_boxes else files.written
    lines = {key: list(map(write, images)) for key, images in splits.items()}
    lines |= difficult_lists(files, splits, twins)
    keys, checksums = dict[str, str | None].fromkeys([*SPLITS, *DIFFICULT_KEYS.values()]), dict(record.lists)
    for key, own in lines.items():
        if (name := _name_for(files, data, key)) in keys.values():  # one file served as two lists
            name = f"{files.name}-{key}.txt"
        path = files.folder / name
        earlier = path.read_bytes() if exists(path) else b""
        comments = [
            text
            for _, text in (read_lines(path, "a list", len(earlier)) if earlier else ())
            if text[:2] == "# "
        ]
        keys[key] = files.add(name, _text([*comments, *own]))
        if not earlier or checksums.get(name) == checksum(earlier):
            checksums |= files.checksums([name])
    return keys, checksums


def _listed(data: DataFile, key: str) -> list[Path]:
    return [image.parent.resolve() / image.name for _, image in listed_images(data.file(key), data.home)]


def _joined(splits: Splits) -> list[Path]:
    return [image for images in splits.values() for image in images]


def _name_for(files: ProjectFiles, data: DataFile, key: str) -> str:
    """That of the key's file, if it is in the project. One elsewhere is not the project's to change."""
    if getattr(data, key) and (path := data.companion(getattr(data, key)).resolve()).is_relative_to(
        files.root
    ):
        return files.written(path)
    return f"{files.name}-{key}.txt"


def _with_keys(data: DataFile, keys: dict[str, str | None]) -> str:
    """The .data file's text. A value of None removes its key."""
    lines: dict[object, str] = {line.number: line.text for line in read_lines(data.path, "a .data file")}
    for key, value in keys.items():
        option = data.section.options.get(key)
        if value != (option and option.value):
            lines[option.line if option else key] = f"{key} = {value}" if value else ""
    return _text(filter(None, lines.values()))


def _text(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
