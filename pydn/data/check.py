"""The checks of a set's images, which are the same for every task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from pydn.data.data_file import DataFile
from pydn.data.dataset import Dataset, Sample, Side
from pydn.data.faults import Faults
from pydn.data.identity import compare, identified
from pydn.data.scored import fit_to_score, known_identities, require_home
from pydn.errors import PydnError, argument
from pydn.files.reading import identity
from pydn.wording import counted

ReadList = Callable[[Side, Faults], list[Sample]]
"""Reads the samples of one list. It raises if the list cannot be read, and reports bad items as faults."""


@dataclass
class Findings(Faults):
    """Faults, of which some may only spoil an image or a row, so that the work can go on without those."""

    has_bad_items: bool = False

    def add_bad_items(self, errors: Sequence[PydnError], *, skips_bad: bool) -> None:
        """Add the errors of single images and rows. With `skips_bad` they are only notices."""
        if errors and skips_bad:
            cause = (
                f"{argument('skip_bad')} leaves out the images and rows of {counted(len(errors), 'error')}"
            )
            self.notices += [PydnError(cause), *errors]
        elif errors:
            self.errors += errors
            self.has_bad_items = True

    def settle(self) -> None:
        try:
            super().settle()
        except PydnError as error:
            if self.has_bad_items:
                advice = f"To go on without the bad images and rows, add {argument('skip_bad')}."
                error.fix = f"{error.fix} {advice}" if error.fix else advice
            raise


def check_lists(
    data: DataFile, sides: Sequence[Side], read: ReadList, findings: Findings, *, skips_bad: bool
) -> Dataset:
    """Read some lists of a .data file, and decode each image. The set that is returned has no names yet."""
    with findings.collecting():
        require_home(data)
    bad = Faults(notices=findings.notices)
    samples: list[Sample] = []
    lists: dict[Side, Path] = {}
    for side in sides:
        with findings.collecting():
            samples += read(side, bad)
            lists[side] = data.file(side)
    samples = identified(samples, known_identities(data, samples), bad)
    bad.drop_repeats()
    if skips_bad:
        samples = without_spoiled(samples, bad)
    findings.add_bad_items(bad.errors, skips_bad=skips_bad)

    dataset = Dataset([], samples, faults=findings, lists=lists)
    _note_shared_images(dataset)
    dataset = dataset.with_samples(fit_to_score(data, samples, findings))
    if not findings.errors:
        empty = (side for side in lists if side not in dataset.sides)
        findings.errors += [PydnError(f"no image of the {side} list is left") for side in empty]
    return dataset


def without_spoiled(samples: Sequence[Sample], faults: Faults) -> list[Sample]:
    """Leave out each image whose label file has errors and no sound row. It would pass for background."""
    faulty = {error.path for error in faults.errors if error.path}
    return [sample for sample in samples if len(sample.labels) or sample.label_file not in faulty]


def absent_classes(dataset: Dataset) -> list[str]:
    """The classes that a set has no label of."""
    return [name for name, count in zip(dataset.names, dataset.counts(), strict=False) if not count]


def _note_shared_images(dataset: Dataset) -> None:
    """Give a notice for each image that two lists share, under any name."""
    images: dict[Side | None, dict[Path, int]] = {side: {} for side in dataset.lists}
    for sample, first in zip(dataset.samples, compare(dataset.samples).same, strict=True):
        images[sample.side][sample.image] = first

    for one, other in combinations(images, 2):
        if images[one] and images[one] == images[other]:
            fix = f"Scores on {other} will be too good: give it images of its own."
            dataset.faults.notices.append(PydnError(f"{other} lists the same images as {one}", fix=fix))
            continue
        twins = {first: image for image, first in images[one].items()}
        fix = f"Scores on {other} will be too good: keep it in {one} or in {other}, not both."
        for image, first in images[other].items():
            if twin := twins.get(first):
                copy = "" if identity(twin) == identity(image) else f", as {twin}"
                cause = f"this {other} image is in {one} too{copy}"
                dataset.faults.notices.append(PydnError(cause, path=image, fix=fix))
