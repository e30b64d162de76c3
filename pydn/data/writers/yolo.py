"""Ultralytics' YOLO: images/SPLIT/, labels/SPLIT/ and data.yaml. A classifier's set is SPLIT/CLASS/."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydn.data.dataset import SIDES, Dataset
from pydn.data.faults import Faults
from pydn.data.identity import compare, identified
from pydn.data.labels import label_text
from pydn.data.split import Candidate, split, wishes
from pydn.data.writers.images import SPLITS, Placed, by_split, place_images
from pydn.files.names import class_file_names


def write(dataset: Dataset, root: Path) -> list[Placed]:
    if "valid" not in dataset.sides:
        dataset = _with_valid_side(dataset)
    if not dataset.has_boxes:
        folders = class_file_names(dataset.names)
        return place_images(dataset, lambda sample: root / SPLITS[sample.side] / folders[sample.class_id])
    placed = place_images(dataset, lambda sample: root / "images" / SPLITS[sample.side])
    for name, images in by_split(placed).items():
        _write_labels(root / "labels" / name, images, dataset.faults)
    _write_description(root / "data.yaml", dataset)
    return placed


def _with_valid_side(dataset: Dataset) -> Dataset:
    """Ultralytics cannot train without one, so images are held out as for a new project."""
    dataset.faults.note("this set has no valid split, which Ultralytics needs, so some images are held out")
    samples = identified(dataset.samples, {}, dataset.faults)
    wish = wishes(dataset, is_first=True)
    candidates = [Candidate(replace(sample, side=None), wish[sample.side]) for sample in samples]
    sides = split(candidates, compare(samples), [dataset.root])
    return dataset.with_samples(
        replace(sample, side=side) for sample, side in zip(samples, sides, strict=True)
    )


def _write_labels(folder: Path, images: Sequence[Placed], faults: Faults) -> None:
    folder.mkdir(parents=True)
    for sample, path, *_ in images:
        text = label_text((int(class_id), box) for class_id, *box in sample.labels.tolist())
        (folder / f"{path.stem}.txt").write_text(text)
        if len(sample.ignored):
            faults.note("YOLO has no mark for a crowd or a difficult box, so it is left out", sample.image)
        if sample.side is None:
            faults.note("an image of no split is in images/unsplit, which data.yaml omits", sample.image)


def _write_description(path: Path, dataset: Dataset) -> None:
    """Without the key `path`, Ultralytics counts from this file's folder, so the set can be moved."""
    import yaml

    places = {SPLITS[side]: f"images/{SPLITS[side]}" if side in dataset.sides else None for side in SIDES}
    description = {**places, "names": dict(enumerate(dataset.names))}
    path.write_text(yaml.safe_dump(description, allow_unicode=True, sort_keys=False), "utf-8")
