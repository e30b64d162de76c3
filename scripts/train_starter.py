#!/usr/bin/env python3
"""Train the bundled detector, data/starter.weights, and print its score.

Usage: scripts/train_starter.py COCO.data FOLDER [WEIGHTS]

COCO.data is a darknet data set with COCO's 80 classes. Training starts from WEIGHTS, or else from the
ImageNet ResNet-18. The work is done in FOLDER, and running this again resumes it.
"""

import math
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pydn.data.data_file import read_data
from pydn.data.dataset import Sample
from pydn.formats.lists import read_names
from pydn.tasks import DETECTOR

ROOT = Path(__file__).resolve().parents[1]
CFG, NAMES, WEIGHTS = ROOT / "cfg/starter.cfg", ROOT / "data/coco.names", ROOT / "data/starter.weights"

RESNET_LAYERS = 26  # that the cfg starts with
RARE = 0.08  # a class in fewer of the photos than this has them repeated


def write_data(source: Path, target: Path) -> None:
    dataset, classes = DETECTOR.read(read_data(source), ["train", "valid"]), len(read_names(NAMES))
    dataset.faults.settle()
    train, valid = dataset.on("train").samples, dataset.on("valid").samples
    for key, samples in (("train", balanced(train)), ("valid", valid)):
        target.with_name(f"{key}.txt").write_text("".join(f"{one.image.absolute()}\n" for one in samples))
    target.write_text(f"classes={classes}\nnames={NAMES}\ntrain=train.txt\nvalid=valid.txt\nbackup=backup\n")


def balanced(samples: Sequence[Sample]) -> Iterator[Sample]:
    """Repeat factors (Gupta et al., 2019): a photo counts √(RARE / its rarest class's share) times."""
    photos = Counter(class_id for sample in samples for class_id in set(sample.labels[:, 0]))
    factors = {class_id: max(math.sqrt(RARE * len(samples) / count), 1) for class_id, count in photos.items()}
    rng = np.random.default_rng(1)
    for sample in samples:
        factor = max((factors[class_id] for class_id in sample.labels[:, 0]), default=1)
        yield from [sample] * int(factor + rng.random())


def main(source: Path, folder: Path, start: Path | None = None) -> None:
    def pydn(*arguments: object) -> None:
        subprocess.run([sys.executable, "-m", "pydn", *map(str, arguments)], cwd=folder, check=True)

    folder.mkdir(parents=True, exist_ok=True)
    data, backbone = folder / "starter.data", folder / "backbone.weights"
    last, final = (folder / f"backup/starter_{name}.weights" for name in ("last", "final"))
    write_data(source, data)
    if not (start or backbone.exists()):
        pydn("import", "timm/resnet18.a1_in1k", "-out", "resnet18", "-force")
        pydn("partial", "resnet18.cfg", "resnet18.weights", backbone, RESNET_LAYERS)
    if not final.exists():
        weights = [last] if last.exists() else [start or backbone, "-clear"]
        pydn("detector", "train", data, CFG, *weights, "-srand", 1)
    shutil.copyfile(final, WEIGHTS)
    pydn("detector", "map", data, CFG, WEIGHTS)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*(Path(word).resolve() for word in sys.argv[1:]))
