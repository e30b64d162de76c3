"""Making a project of labelled images."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pydn.backends.cuda.cards import find_cards
from pydn.data.data_file import DIFFICULT_KEYS
from pydn.data.faults import Faults
from pydn.data.labels import NO_LABELS, Labels, label_path, read_labels
from pydn.data.readers.splits import SPLITS
from pydn.errors import PydnError, argument
from pydn.files.reading import exists
from pydn.formats.home import STAMP, Home, Record
from pydn.formats.lists import read_names
from pydn.layers.heads.yolo_aligned import is_aligned
from pydn.network.cfg_edits import Edits, edited
from pydn.network.graph import Graph, Size
from pydn.network.loading import load_graph
from pydn.network.settings import Settings
from pydn.projects import cfg as project_cfg
from pydn.projects.converted import CONVERTED, DIFFICULT, converting_anew
from pydn.projects.files import BACKUP, SEEN, ProjectFiles
from pydn.projects.holdout import Classes
from pydn.projects.mirroring import sided_classes
from pydn.projects.names import numbered_names
from pydn.projects.seen import seen_text, sightings
from pydn.projects.sources import default_folder, export_in, recorded_place, set_folder
from pydn.projects.split import Splits, declared_splits, split
from pydn.projects.start import (
    Start,
    best_detector,
    fitting_rate,
    from_model,
    from_template,
    known_classes,
    write_pretrained,
)
from pydn.projects.survey import Survey, survey
from pydn.tasks.detector.dataset import no_boxes
from pydn.vision.boxes import Floats
from pydn.vision.images import read_image

log = logging.getLogger(__name__)

EFFORTS = ("quick", "full")
MOST_UNNAMED_CLASSES = 1000

_FULL_EFFORT = 4  # times the iterations, but for the large network, whose own schedule is for that
_NAMES_SHOWN = 10
_IMAGES_MEASURED = 32

Splitter = Callable[[Classes], Splits]


class Design(NamedTuple):
    """What a task settles for a project."""

    names: list[str]
    splits: Splits
    labels: dict[Path, Labels]  # of the training images
    start: Start
    graph: Graph  # the template, at the project's size
    recipe: Settings
    edits: Edits
    iterations: int


class NewProject(NamedTuple):
    cfg: Path
    data: Path
    is_detector: bool
    names: list[str]
    images: dict[str, int]  # in each list
    size: Size
    iterations: int
    start: str

    def __str__(self) -> str:
        images = ", ".join(f"{count} {key}" for key, count in self.images.items())
        task, (width, height) = "detector" if self.is_detector else "classifier", self.size
        return (
            f"{self.data}: {len(self.names)} classes ({_some(self.names)}); images: {images}\n"
            f"{self.cfg}: a {task} at {width}x{height}, for {self.iterations} iterations from {self.start}"
        )


def new_project(
    source: Path,
    out: Path | None = None,
    *,
    template: str | None = None,
    from_: str | None = None,
    pretrained: bool = False,
    scratch: bool = False,
    effort: str | None = None,
    size: Size | None = None,
    force: bool = False,
) -> NewProject:
    """No project is written unless all of it can be, and a folder is not written to if there is an `out`.

    `source` is a folder, a zip, or the file that describes a set.
    """
    given = {"pretrained": pretrained, "scratch": scratch, "template": template, "from_": from_}
    for one, other in (("pretrained", "scratch"), ("from_", "scratch"), ("from_", "template")):
        if given[one] and given[other]:
            raise PydnError(f"{argument(one, None)} and {argument(other, None)} contradict each other")
    is_full = _is_full(effort, template)

    def start(task: str, suits_pretraining: bool) -> Start:
        if from_ is not None:
            return from_model(from_, task)
        if is_full and task == "detector" and not any(given.values()):
            return best_detector()
        return from_template(template, pretrained if pretrained or scratch else None, task, suits_pretraining)

    files = ProjectFiles(out or default_folder(source))
    if files.record and not force and exists(data := files.folder / files.record.data):
        fix = (
            f"Take in what is new with {argument('update', None)}, make it anew with {argument('force')},"
            f" or put this one elsewhere with {argument('out', None)}."
        )
        raise PydnError("there is a project here already", path=data, fix=fix)
    if files.record and files.record.source and source == files.folder:
        source = recorded_place(Home(source), files.record.source)
    export = export_in(source, files.root)
    if export and not files.record and exists(files.folder / f"{files.name}.names"):
        files.name += "-project"  # that one came with the export
    with converting_anew(export, files.root, source.resolve()) if export else nullcontext():
        found = survey(files.root / CONVERTED if export else set_folder(source, files.root), files.folder)
        declared, rest = declared_splits(found)
        task = _detector if found.has_boxes else _classifier
        design = task(found, partial(split, found, declared, rest), start, size)
        files.add(SEEN, seen_text(sightings(found, declared), files.root))
        if is_full and not design.start.is_large:
            design = design._replace(iterations=_FULL_EFFORT * design.iterations)
        return _write(files, source, found, design, force)


def box_reader(classes: int, faults: Faults) -> Callable[[Path], Labels]:
    """Reads an image's boxes, each only once."""

    @cache
    def boxes(image: Path) -> Labels:
        return read_labels(path, classes, faults) if (path := label_path(image)) else NO_LABELS

    return boxes


def difficult_lists(files: ProjectFiles, splits: Splits, twins: Mapping[Path, Path]) -> dict[str, list[str]]:
    """The lines for each such key, if the export had boxes to ignore or some images have their `twins`."""
    converted = files.root / CONVERTED

    def twin(image: Path) -> str:
        place = image.relative_to(converted if converted in image.parents else image.anchor)
        return files.written(twins.get(image, converted / DIFFICULT / place))

    has_ignored = exists(converted / DIFFICULT)
    return {
        twin_key: list(map(twin, splits[key]))
        for key, twin_key in DIFFICULT_KEYS.items()
        if any(
            image in twins or (has_ignored and converted in image.parents) for image in splits.get(key, ())
        )
    }


def _write(files: ProjectFiles, source: Path, found: Survey, design: Design, force: bool) -> NewProject:
    known = _known(design)
    cfg = files.add(f"{files.name}.cfg", _cfg_text(design))
    data = files.add(f"{files.name}.data", _data_text(files, source, found, design))
    files.write(force, files.folder / cfg)
    if design.start.source:
        write_pretrained(files.folder / cfg, design.start.source, known)
    return NewProject(
        files.folder / cfg,
        files.folder / data,
        found.has_boxes,
        design.names,
        {key: len(images) for key, images in design.splits.items()},
        (design.graph.input_shape.width, design.graph.input_shape.height),
        design.iterations,
        design.start.origin,
    )


def _is_full(effort: str | None, template: str | None) -> bool:
    """By default a GPU makes it so, unless a template has a schedule of its own."""
    if effort not in (None, *EFFORTS):
        raise PydnError(f"{argument('effort', None)} is {' or '.join(EFFORTS)}, not {effort}")
    if effort is None and template is None and find_spec("cupy"):
        with suppress(PydnError):
            return bool(find_cards())
    return effort == "full"


def _known(design: Design) -> dict[int, int]:
    """The classes that keep their weights."""
    if known := known_classes(design.start.names, design.names):
        log.info("Classes that the model knows already: %s.", _some([design.names[i] for i in known]))
    return known


def _cfg_text(design: Design) -> str:
    graph, start = design.graph, design.start
    keys = design.edits.setdefault(graph.settings.section.line, {})
    keys |= project_cfg.net_edits(graph, design.recipe, design.iterations)
    if start.source and start.recipe:
        keys["learning_rate"] = fitting_rate(start.source)
    if keys.get("flip", graph.settings.flip) and (sided := sided_classes(design.names, design.labels)):
        log.info("Left and right differ for %s, so training will not mirror: flip=0.", _some(sided))
        keys["flip"] = 0
    return edited(graph, design.edits, STAMP)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)


def _detector(
    found: Survey, splitter: Splitter, choose: Callable[[str, bool], Start], size: Size | None
) -> Design:
    start = choose("detector", True)
    names = read_names(found.names) if found.names else []
    labels = box_reader(len(names) or MOST_UNNAMED_CLASSES, faults := Faults())
    splits = splitter(lambda image: set(labels(image)[:, 0].tolist()))
    stacked = {key: np.vstack([labels(image) for image in images]) for key, images in splits.items()}
    faults.settle()
    if not len(stacked["train"]):
        raise no_boxes(found.lists.get("train", found.folder))
    if not names:
        log.warning(
            "There is no .names file or classes.txt, so classes go by number. Edit the one made here."
        )
        names = numbered_names(int(np.vstack([*stacked.values()])[:, 0].max()) + 1)

    graph, other = load_graph(start.template, size=size), start.recipe and load_graph(start.recipe)
    project_cfg.require_task(graph, is_detector=True)
    if size is None:
        size = project_cfg.detector_size(
            graph, (other or graph).settings, _typical_size(splits), stacked["train"]
        )
        graph = load_graph(start.template, size=size)
    recipe, own = other or graph, {image: labels(image) for image in splits["train"]}
    # A trained model's boxes are measured from its own anchors, and task-aligned heads need only rough ones.
    sizes = None if other or is_aligned(graph.detectors[-1]) else stacked["train"][:, 3:]
    edits = project_cfg.detector_edits(graph, recipe, len(names), max(map(len, own.values())), sizes)
    iterations = project_cfg.detector_iterations(recipe.settings, len(splits["train"]), len(names))
    return Design(names, splits, own, start, graph, recipe.settings, edits, iterations)


def _classifier(
    found: Survey, splitter: Splitter, choose: Callable[[str, bool], Start], size: Size | None
) -> Design:
    splits = splitter(lambda image: [image.parent.name])
    folders = sorted({image.parent.name for images in splits.values() for image in images})
    names = read_names(found.names) if found.names else folders
    if sorted(names) != folders:
        stray = sorted(set(names) ^ set(folders)) or ["a repeated name"]
        cause = f"these names are not those of the class folders: they differ in {stray[0]}"
        raise PydnError(
            cause, path=found.names, fix="Correct this file, or remove it to have a new one made."
        )
    image = _typical_size(splits)
    start = choose("classifier", project_cfg.is_photo(image))
    graph = load_graph(start.template, size=size)
    project_cfg.require_task(graph, is_detector=False)
    if size is None and not any(layer.fixed_size for layer in graph.layers):
        graph = load_graph(start.template, size=project_cfg.classifier_size(graph, image))
    recipe = (load_graph(start.recipe) if start.recipe else graph).settings
    whole = {name: np.array([[number, 0.5, 0.5, 1, 1]]) for number, name in enumerate(names)}
    labels = {path: whole[path.parent.name] for path in splits["train"]}
    edits = project_cfg.classifier_edits(graph, len(names), image)
    iterations = project_cfg.classifier_iterations(recipe, len(splits["train"]))
    return Design(names, splits, labels, start, graph, recipe, edits, iterations)


def _typical_size(splits: Splits) -> Floats:
    """Some training images' median area in their mean proportions. A damaged one is left for the check."""
    images, sizes = splits["train"], []
    for image in images[:: max(len(images) // _IMAGES_MEASURED, 1)]:
        with suppress(PydnError):
            sizes.append(read_image(image).shape[1::-1])
    logs = np.log(sizes or [read_image(images[0]).shape[1::-1]])
    typical: Floats = np.exp(logs.mean(0) - logs.mean() + np.median(logs.mean(1))).round()
    return typical


def _data_text(files: ProjectFiles, source: Path, found: Survey, design: Design) -> str:
    """Adds the files that it names, and the record."""
    keys = {"classes": str(len(design.names))}
    # Beside the data set's own lists, one that is made from them must not pass for another of its own.
    has_lists = bool(found.lists) and found.folder == files.root
    if found.folder == files.root / CONVERTED:
        theirs = {f"{key}.txt" for key in SPLITS} - {*(files.record.lists if files.record else ())}
        has_lists = any(exists(files.folder / name) for name in theirs)
    prefix = f"{files.name}-" if has_lists else ""
    for key, images in design.splits.items():
        lines = map(files.with_labels if found.has_boxes else files.written, images)
        keys[key] = files.add_lines(f"{prefix}{key}.txt", lines, found.lists.get(key))
    for key, twins in difficult_lists(files, design.splits, {}).items():
        keys[key] = files.add_lines(f"{files.name}-{key}.txt", twins, None)
    record = Record(f"{files.name}.data", lists=files.checksums(keys.values()), names=design.names)
    files.add_record(record, source, found.folder)
    keys["names"] = files.add_lines(f"{files.name}.names", design.names, found.names)
    if not found.has_boxes:
        keys |= {"labels": keys["names"], "top": str(min(len(design.names), 5))}
    keys["backup"] = BACKUP
    return "".join(f"{key} = {value}\n" for key, value in keys.items())
