#!/usr/bin/env python3
"""Train the bundled detector, data/starter.weights, and print its score.

Usage: scripts/train_starter.py COCO.data FOLDER

COCO.data is a darknet data set whose names include those in data/starter.names. The work is done in FOLDER,
and running this again resumes it.
"""

import math
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from cfgs.own import starter_first_stage

from pydn.formats.data import read_data
from pydn.formats.lists import read_names
from pydn.tasks.detector.dataset import Sample, read_samples
from pydn.zoo.catalog import RESNET18
from pydn.zoo.timm.conversion import Imported
from pydn.zoo.hub import hub_file
from pydn.zoo.resnet import convert
from pydn.zoo.timm.files import CONFIG, TENSORS, read_config, read_tensors

ROOT = Path(__file__).resolve().parents[1]
CFG, NAMES, WEIGHTS = ROOT / "cfg/starter.cfg", ROOT / "data/starter.names", ROOT / "data/starter.weights"

RARE = 0.2  # a class in fewer of the photos than this has them repeated
BACKGROUNDS = 0.25  # the share that is kept of the photos without any of the classes


def write_backbone(stem: Path) -> None:
    """The stem and first three stages of timm's ImageNet ResNet-18."""
    config = read_config(hub_file(RESNET18.repository, CONFIG, RESNET18.revision))
    tensors = read_tensors(hub_file(RESNET18.repository, TENSORS, RESNET18.revision))
    kept = {name: tensor for name, tensor in tensors.items() if not name.startswith(("layer4.", "fc."))}
    Imported(RESNET18.repository, config, convert(kept, config.mean, config.std)).write(stem)


def write_data(source: Path, target: Path) -> None:
    """A copy of a data set with only the starter's classes."""
    data, names = read_data(source), read_names(NAMES)
    class_ids = np.array(
        [names.index(name) if name in names else -1 for name in read_names(data.file("names"))]
    )
    for part in ("train", "valid"):
        folder = target.parent / part
        folder.mkdir(exist_ok=True)
        samples = [
            copied(sample, class_ids, folder) for sample in read_samples(data.file(part), len(class_ids))
        ]
        listed = balanced(samples) if part == "train" else samples
        folder.with_suffix(".txt").write_text("".join(f"{sample.image}\n" for sample in listed))
    target.write_text(
        f"classes={len(names)}\nnames={NAMES}\ntrain=train.txt\nvalid=valid.txt\nbackup=backup\n"
    )


def copied(sample: Sample, class_ids: np.ndarray, folder: Path) -> Sample:
    boxes = np.column_stack([class_ids[sample.boxes[:, 0].astype(int)], sample.boxes[:, 1:]])
    copy = Sample(folder / sample.image.name, boxes[boxes[:, 0] >= 0])
    shutil.copyfile(sample.image, copy.image)
    np.savetxt(copy.image.with_suffix(".txt"), copy.boxes, "%d %.6f %.6f %.6f %.6f")
    return copy


def balanced(samples: Sequence[Sample]) -> Iterator[Sample]:
    """Repeat factors (Gupta et al., 2019): a photo counts √(RARE / its rarest class's share) times."""
    photos = Counter(class_id for sample in samples for class_id in set(sample.boxes[:, 0]))
    factors = {class_id: max(math.sqrt(RARE * len(samples) / count), 1) for class_id, count in photos.items()}
    rng = np.random.default_rng(1)
    for sample in samples:
        factor = max((factors[class_id] for class_id in sample.boxes[:, 0]), default=BACKGROUNDS)
        yield from [sample] * int(factor + rng.random())


def main(source: Path, folder: Path) -> None:
    def pydn(*arguments: object) -> None:
        subprocess.run([sys.executable, "-m", "pydn", *map(str, arguments)], cwd=folder, check=True)

    folder.mkdir(parents=True, exist_ok=True)
    data, weights, first_stage = folder / "starter.data", folder / "backbone.weights", folder / "first.cfg"
    if not data.exists():
        write_backbone(weights.with_suffix(""))
        first_stage.write_text(str(starter_first_stage()))
        write_data(source, data)
    for seed, cfg in enumerate((first_stage, CFG), start=1):
        last, final = (folder / f"backup/{cfg.stem}_{name}.weights" for name in ("last", "final"))
        if not final.exists():
            start = [last] if last.exists() else [weights, "-clear"]
            pydn("detector", "train", data, cfg, *start, "-srand", seed)
        weights = final
    shutil.copyfile(weights, WEIGHTS)
    pydn("detector", "map", data, CFG, WEIGHTS)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*(Path(word).resolve() for word in sys.argv[1:]))
