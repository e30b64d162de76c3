"""The checks of a data set that are the same for every task: its images, network and backup folder."""

import hashlib
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from pydn import progress
from pydn.data.data_file import DataFile
from pydn.data.faults import Faults
from pydn.data.labels import Labels
from pydn.errors import PydnError, argument
from pydn.files.reading import exists, identity, reading
from pydn.network.graph import Graph
from pydn.vision.images import check_image


class _Pictured(Protocol):
    @property
    def image(self) -> Path: ...


Item = TypeVar("Item", bound=_Pictured)

_READERS = 4
_CHUNK = 256


@dataclass
class CheckedSet(ABC, Generic[Item]):
    """Everything that can be read of a data set, with everything that is wrong."""

    names: list[str] = field(default_factory=list)
    lists: dict[str, list[Item]] = field(default_factory=dict)  # by their keys in the .data file
    faults: Faults = field(default_factory=Faults)
    has_bad_items: bool = False  # among the errors are some that only spoil an image or a row

    @abstractmethod
    def counts(self, key: str) -> list[int]:
        """How many labels of each class a list has."""

    @abstractmethod
    def labelled(self, key: str) -> list[tuple[Path, Labels]]:
        """Each image of a list, with its boxes. A label of the whole image is a box around it."""

    @abstractmethod
    def table(self, graph: Graph | None) -> str: ...

    def is_spoiled(self, item: Item, faulty: Container[object]) -> bool:
        """Whether the errors in the `faulty` files leave nothing of an image's labels."""
        return False

    def read_lists(
        self, keys: Sequence[str], read: Callable[[str, Faults], list[Item]], skips_bad: bool
    ) -> None:
        """With `skips_bad`, an image or a row that has an error is left out, with a notice."""
        bad = Faults(notices=self.faults.notices)
        for key in keys:
            with self.faults.collecting():
                self.lists[key] = read(key, bad)
        sound = check_images({key: [item.image for item in own] for key, own in self.lists.items()}, bad)
        bad.drop_repeats()
        if not (skips_bad and bad.errors):
            self.faults.errors += bad.errors
            self.has_bad_items = bool(bad.errors)
            return
        summary = PydnError(
            f"{argument('skip_bad')} leaves out the images and rows of {len(bad.errors):,} errors"
        )
        self.faults.notices += [summary, *bad.errors]
        faulty = {error.path for error in bad.errors}
        for key, own in self.lists.items():
            own[:] = [item for item in own if item.image in sound and not self.is_spoiled(item, faulty)]
            if not own:
                self.faults.errors.append(PydnError(f"no image of the {key} list is left"))

    def settle(self) -> None:
        """Before training: give the notices, and raise the errors as one."""
        try:
            self.faults.settle()
        except PydnError as error:
            if self.has_bad_items:
                advice = f"To train without the bad images and rows, add {argument('skip_bad')}."
                error.fix = f"{error.fix} {advice}" if error.fix else advice
            raise

    def absent(self, key: str) -> list[str]:
        """The classes that a list has no label of."""
        return [name for name, count in zip(self.names, self.counts(key), strict=False) if not count]


def some_classes(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more classes" if len(names) > 5 else "")


def check_images(lists: Mapping[str, Sequence[Path]], faults: Faults) -> set[Path]:
    """Returns those that decode, and looks for any that two lists share, by path or by content."""
    images = list(dict.fromkeys(image for listed in lists.values() for image in listed))
    digests: dict[Path, bytes] = {}
    with (
        ThreadPoolExecutor(_READERS, thread_name_prefix="pydn-checker") as pool,
        progress.bar(len(images), "image", "checking") as show,
    ):
        for start in range(0, len(images), _CHUNK):
            chunk = images[start : start + _CHUNK]
            for image, outcome in zip(chunk, pool.map(_digest_if_sound, chunk), strict=True):
                if isinstance(outcome, PydnError):
                    faults.errors.append(outcome)
                else:
                    digests[image] = outcome
            show(start + len(chunk))

    for first, second in combinations(lists, 2):
        if lists[first] and lists[first] == lists[second]:
            fix = f"Scores on {second} will be too good: give it images of its own."
            faults.notices.append(PydnError(f"{second} lists the same images as {first}", fix=fix))
            continue
        known = {digests[image]: image for image in lists[first] if image in digests}
        fix = f"Scores on {second} will be too good: keep it in {first} or in {second}, not both."
        for image in dict.fromkeys(lists[second]):
            if twin := known.get(digests.get(image, b"")):
                copy = "" if identity(twin) == identity(image) else f", as {twin}"
                faults.notices.append(
                    PydnError(f"this {second} image is in {first} too{copy}", path=image, fix=fix)
                )
    return set(digests)


def _digest_if_sound(image: Path) -> bytes | PydnError:
    try:
        check_image(image)
        with reading(image, "an image") as file:
            return hashlib.sha256(file.read()).digest()
    except PydnError as error:
        # A fresh error, since this one's traceback holds the file's bytes.
        return PydnError(error.cause, path=error.path, fix=error.fix)


def check_network(graph: Graph, faults: Faults) -> None:
    """What training would refuse in a cfg, whatever the images."""
    faults.errors += graph.training_faults
    for check in (graph.settings.check_policy, graph.check_loss, partial(check_channels, graph)):
        with faults.collecting():
            check()


def check_channels(graph: Graph) -> None:
    if (channels := graph.input_shape.channels) not in (1, 3):
        cause = f"an image has 3 channels or 1, but this network takes {channels}"
        raise graph.settings.section.error(cause, key="channels")


def check_backup(data: DataFile) -> None:
    """Whether checkpoints could be written. A folder that is not there yet is not made."""
    folder = data.folder("backup")
    nearest = next(filter(exists, (folder, *folder.absolute().parents)))
    try:
        tempfile.NamedTemporaryFile(dir=nearest).close()
    except OSError as error:
        reason = (error.strerror or str(error)).lower() if nearest.is_dir() else f"{nearest} is a file"
        cause = f"checkpoints cannot be written to {folder}: {reason}"
        raise data.section.error(cause, key="backup", fix="Set backup to a folder of your own.") from None
