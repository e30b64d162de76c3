"""The .data file, which names a dataset's lists and a model's class names."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from pydn.data.home import Home
from pydn.data.lists import listed_images
from pydn.data.paths import Resolver, is_foreign
from pydn.errors import PydnError
from pydn.files.reading import exists, locate, locate_companion, missing, spellings
from pydn.formats.cfg import read_options
from pydn.formats.dialect import ALEXEYAB
from pydn.formats.keys import Keyed, flag, integer, string
from pydn.formats.stray_keys import review_keys

if TYPE_CHECKING:
    from pydn.data.dataset import Side

log = logging.getLogger(__name__)

DIFFICULT_KEYS = {"valid": "difficult", "test": "test_difficult"}


class DataFile(Keyed, training=True):
    """The keys of a .data file. Paths are as written: `file` and `folder` find what they mean."""

    home: Home | None = None  # a project's paths count from there, and all others by darknet's rule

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
    map: str | None = string(None, "For each class of the data set, the network's class.")
    leaves: str | None = string(None, "The nodes of a classifier's tree that count as its leaves.")
    tree: str | None = string(None, "A classifier's hierarchy of classes.")
    tag: bool = flag(False, "An image may have several classes.")
    difficult: str | None = string(None, "A list like `valid`, whose labels hold the boxes that mAP ignores.")
    test_difficult: str | None = string(None, "The same for `test`. darknet does not read it.")
    crowds: bool = flag(False, "The boxes of those two lists are regions with many objects, as in COCO.")
    saveweights: int | None = integer(None, "Iterations between numbered checkpoints.", least=1)
    savelast: int | None = integer(None, "Iterations between saves of the last weights.", least=1)

    @property
    def path(self) -> Path:
        return self.section.path

    @property
    def held_out(self) -> "Side":
        """The key of the list to score on."""
        return "test" if self.test else "valid"

    def locate(self, written: str) -> Path:
        """The file that a path means: in a project's folder, or else the working directory or this file's."""
        return self.resolver.find(written, self.path)

    def companion(self, written: str) -> Path:
        """Like `locate`, for the class names, which are also found by their bare name."""
        if self.home is None:
            return locate_companion(written, self.path)
        path = self.locate(written)
        return next(filter(exists, [path, self.path.parent / path.name]), path)

    def file(self, key: str) -> Path:
        """The file that `key` names, which must exist."""
        written = getattr(self, key)
        if written is None:
            raise self.section.error(f"{key} is not set", fix=f"Add a line such as `{key} = {key}.txt`.")
        path = self.locate(written)
        if not exists(path):
            fix = missing(self.path.parent / path, key).fix or missing(path, key).fix
            places = "beside this file" if self.home else "in the working directory and beside this file"
            fix = fix or f"It was looked for {places}."
            raise self.section.error(f"the {key} file {written} is not there", key=key, fix=fix)
        return path

    def images(self, key: str) -> list[tuple[int, Path]]:
        """Each image of the list that `key` names, after the number of its line."""
        written = (self.train, self.valid, self.test)
        siblings = (self.locate(other) for other in written if other)
        return listed_images(self.file(key), self.resolver, siblings)

    def missing_image(self, image: Path, key: str, line: int | None) -> PydnError:
        """The error for a line of a list whose image is not there."""
        start = "the project's folder" if self.home else "the working directory"
        fix = f"A path counts from {start}, or else from the list's folder."
        return PydnError(f"there is no image {image}", path=self.file(key), line=line, fix=fix)

    @property
    def resolver(self) -> Resolver:
        return self.home.resolver if self.home else Resolver()

    def folder(self, key: str) -> Path:
        """The folder for `backup` or `results`, which need not exist yet. Unset, it has the key's name.

        A relative one counts from where the lists do. One of another machine is beside this file.
        """
        written = getattr(self, key) or key
        path = spellings(written)[-1]
        a_list = self.train or self.valid or self.test
        if is_foreign(written):
            beside = self.path.parent / path.name
            has_no_top = not exists(Path(*path.parts[:2]))
            if is_foreign(a_list or "") or (has_no_top and exists(beside)):
                return beside
        if self.home:
            return self.home.folder / path
        counts_from_here = a_list is None or exists(locate(a_list))
        return locate(written) if counts_from_here else self.path.parent / locate(written)

    def ignore(self, reason: str, *keys: str) -> None:
        """Give a notice for each of these keys that is set, since the command will not act on it."""
        for key in keys:
            if getattr(self, key):
                log.warning("%s", self.section.error(f"{key} is ignored: {reason}", key=key))


def read_data(path: Path, *, is_project: bool = False) -> DataFile:
    """Read a .data file. One that `pydn new` made is a project's, whatever `is_project` says."""
    home = Home(path.parent)
    section = read_options(path, "a .data file")
    for notice in review_keys([(section, DataFile)]):
        log.warning("%s", notice)
    data = DataFile(section, ALEXEYAB)
    if data.training_faults:
        raise data.training_faults[0]
    if is_project or (home.record and home.record.data == path.name):
        data.home = home
    return data
