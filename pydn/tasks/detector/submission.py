"""darknet's `detector valid`: detections in files for the scoring tools of VOC, COCO and ImageNet."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pydn.data.coco_ids import coco_ids
from pydn.data.data_file import DataFile
from pydn.data.dataset import CocoOrigin, Side
from pydn.errors import OnError, did_you_mean
from pydn.files.suffixes import checked_suffix
from pydn.files.writing import Guard
from pydn.formats.submissions import SUBMISSIONS, Submitted, distinct_ids
from pydn.tasks.detector.dataset import read
from pydn.tasks.detector.predict import Criteria
from pydn.tasks.detector.score import list_detector, scan, select_matched
from pydn.tasks.matching import match_classes
from pydn.tasks.model import Model
from pydn.tasks.scoring import without_wrong_count
from pydn.vision.boxes import edges

Origins = Callable[[DataFile, Sequence[Path], Sequence[str]], Sequence[CocoOrigin | None]]
"""From some images of a .data file, and its class names, to the ids that their own COCO file has."""

_BY_SUFFIX = {".json": "coco", ".txt": "voc"}


def write_submission(
    model: Model,
    data: DataFile,
    side: Side,
    name: str | None,
    on_error: OnError,
    letterbox: bool | None,
    origins: Origins,
) -> list[Path]:
    """Write every box that has any score to speak of, under the set's classes. Returns the files.

    `name` is the start of the files' names.
    """
    kind, stem = _format_and_stem(data, name)
    submission = SUBMISSIONS[kind]
    detector = list_detector(model, data, letterbox)
    set_names = read(without_wrong_count(data, model), []).names if data.names else model.names
    matching = match_classes(model, set_names)
    paths = submission.paths(data.folder("results"), stem, matching.names)
    images = [image for _, image in data.images(side)]
    guard = Guard(*model.files.paths, data.path, data.file(side), *images, force=model.options.force)
    for path in paths:
        guard.check(path)
    if kind == "coco":
        image_ids, category_ids = coco_ids(images, matching.names, origins(data, images, matching.names))
    else:
        own_ids = [image.stem for image in images] if kind == "voc" else range(1, len(images) + 1)
        image_ids = distinct_ids(images, own_ids)
        category_ids = list(range(1, len(matching.names) + 1))
    conventions = model.options.conventions
    has_own_nms = "nms" in model.graph.settings.section.options
    criteria = Criteria(conventions.submission_thresh, None if has_own_nms else conventions.submission_nms)

    def entries() -> Iterator[Submitted]:
        for place, (size, candidates) in scan(detector, images, criteria, on_error):
            class_ids, scores, boxes = select_matched(detector, candidates, criteria, matching)
            columns = (class_ids, scores, *edges(boxes * (*size, *size)))
            for class_id, *row in zip(*(column.tolist() for column in columns), strict=True):
                yield Submitted(image_ids[place], size, category_ids[class_id], class_id, *row)

    submission.write(paths, entries())
    return list(dict.fromkeys(paths))


def _format_and_stem(data: DataFile, name: str | None) -> tuple[str, str | None]:
    """The .data file's `eval` chooses the format, unless the name has the suffix of another."""
    kind = (data.eval or "voc").lower()
    if kind not in SUBMISSIONS:
        fix = did_you_mean(kind, SUBMISSIONS) or f"It writes {', '.join(SUBMISSIONS)}."
        raise data.section.error(f"pydn does not write the format {kind}", key="eval", fix=fix)
    if not name:
        return kind, None
    fix = "End the name with .json for COCO's format, or with .txt for VOC's. `pydn detect` writes CSV."
    suffix = checked_suffix(Path(name), _BY_SUFFIX, fix)
    if suffix and suffix != SUBMISSIONS[kind].suffix:
        kind = _BY_SUFFIX[suffix]
    return kind, name[: len(name) - len(suffix)]
