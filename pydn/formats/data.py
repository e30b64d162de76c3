"""The .data file, which names a dataset's lists and a model's class names."""

from pathlib import Path
from typing import ClassVar

from pydn.formats.cfg import read_options
from pydn.formats.dialect import ALEXEYAB
from pydn.formats.keys import Keyed, integer, string
from pydn.formats.stray_keys import review_keys


class DataFile(Keyed, training=True):
    """Paths are as written: `formats.files.locate` finds the files that they mean."""

    classes: int | None = integer(None, "The number of classes, which must be the cfg's.", least=1)
    names: str | None = string(None, "The file of class names.")
    labels: str | None = string(None, "A classifier's labels, and its names if `names` is not set.")
    top: int | None = integer(None, "How many classes a classifier reports.", least=1)
    train: str | None = string(None, "The list of training images.")
    valid: str | None = string(None, "The list of validation images.")
    test: str | None = string(None, "The list of test images.")
    backup: str | None = string(None, "The folder for checkpoints.")
    results: str | None = string(None, "The folder for result files.")
    eval: str | None = string(None, "The format of result files.")

    ignored: ClassVar = dict.fromkeys(
        ("map", "leaves", "tree", "tag", "difficult", "saveweights", "savelast"),
        "this command does not use it",
    )

    @property
    def path(self) -> Path:
        return self.section.path


def read_data(path: Path) -> DataFile:
    section = read_options(path, "a .data file")
    review_keys([(section, DataFile)])
    data = DataFile(section, ALEXEYAB)
    if data.training_faults:
        raise data.training_faults[0]
    return data
