"""Whatever a user does to a project's sets, in any order, the five rules of docs/projects.md hold.

The usual run is short and seeded. With PYDN_MACHINE_MINUTES set, each task tries new seeds for that long.
"""

import os
import re
import shutil
import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import pydn
from pydn.data.drafts import as_draft, is_draft
from pydn.errors import PydnError
from pydn.models.project_folder import find_project
from pydn.tasks import CLASSIFIER, DETECTOR
from tests.faults import Killed, failing
from tests.projects import world

COUNTS = Counter()
FIXED = 10  # the first photos keep their labels and stay in their sets, so that there is always a project
UNSHRUNK = settings(phases=[Phase.generate], report_multiple_bugs=False)  # shrinking would take minutes
PICKS = st.integers(0, 999)
FAULTS = st.none() | st.tuples(
    st.sampled_from(["kill", "full disk"]), st.integers(0, 14) | st.integers(0, 60)
)


@dataclass(frozen=True)
class File:
    photo: int
    source: str
    stem: str
    suffix: str = ".png"
    scale: int = 1
    is_draft: bool = False


def holds_draft(image):
    label_file = image.with_suffix(".txt")
    return label_file.exists() and is_draft(label_file.read_text().splitlines())


class Machine(RuleBasedStateMachine):
    """The truth is kept by photo. A class is a number here, and `names` has what the user calls it."""

    def __init__(self):
        super().__init__()
        self.top = Path(tempfile.mkdtemp()).resolve()
        self.base = self.top / "base"
        self.project = None
        self.names = ["cat", "dog", "owl"]
        self.files, self.away = [], []
        self.class_of, self.shift_of = {}, Counter()
        self.side_of = {}
        self.trained, self.struck, self.blurred = set(), set(), set()
        self.marks = None  # of the weights, for each class
        self.runs = {}  # the marks that each training has left, by the names that it had
        self.pending = set()  # the kinds of change to the classes that no update has seen
        self.serial = 0

    def teardown(self):
        COUNTS["histories"] += 1
        shutil.rmtree(self.top)

    # What the user does to the sets

    def new_file(self, source, photo=None, **more):
        self.serial += 1
        if photo is None:
            photo = len(self.class_of)
            self.class_of[photo] = photo % 3
        self.files.append(File(photo, source, f"{'xyz'[self.serial % 3]}{self.serial}", **more))
        self.write(self.files[-1])

    def take(self, pick, may_be_fixed=True):
        """Remove a file from its set, and return it."""
        files = self.files if may_be_fixed else self.loose_files()
        file = files[pick % len(files)]
        self.files.remove(file)
        self.erase(file)
        return file

    def put(self, file):
        self.files.append(file)
        self.write(file)

    def loose_files(self):
        return [file for file in self.files if file.photo >= FIXED]

    def erase(self, file):
        for path in self.path(file).parent.glob(f"{file.stem}.*"):
            path.unlink()

    def rewrite(self, change):
        for file in self.files:
            self.erase(file)
        change()
        for file in self.files:
            self.write(file)

    @initialize(is_inside=st.booleans(), fault=FAULTS)
    def make(self, is_inside, fault):
        self.prepare()
        for _ in range(FIXED - 1):
            self.new_file("set")
        (self.top / "t.cfg").write_text(self.cfg)
        self.project = self.base / ("set" if is_inside else "p")
        before = world.visible(self.base)
        if self.attempt(self.create, fault):
            has_project = (self.project / ".pydn-committed").exists() or (self.project / "pydn.json").exists()
            if not has_project:
                assert world.visible(self.base) == before
                self.create()
        for source in self.sources[1:]:
            for _ in self.names:
                self.new_file(source)
            pydn.Project(self.project).update(self.base / source)
        self.check_synced()

    def create(self, source=None, **more):
        pydn.Project.create(
            source or self.base / "set", self.project, template=self.top / "t.cfg", width=32, **more
        )

    @rule(pick=PICKS)
    def add(self, pick):
        self.new_file(self.sources[pick % len(self.sources)])

    @precondition(loose_files)
    @rule(pick=PICKS, is_reused=st.booleans())
    def remove(self, pick, is_reused):
        """It goes away for a while, and a new photo may take its name."""
        file = self.take(pick, may_be_fixed=False)
        self.away.append(file)
        if is_reused:
            self.class_of[len(self.class_of)] = 0
            self.put(replace(file, photo=len(self.class_of) - 1))

    @precondition(lambda self: self.away)
    @rule(pick=PICKS)
    def bring_back(self, pick):
        file = self.away.pop(pick % len(self.away))
        is_taken = any((other.source, other.stem) == (file.source, file.stem) for other in self.files)
        self.serial += 1
        self.put(replace(file, stem=f"back{self.serial}") if is_taken else file)

    @rule(pick=PICKS, is_all=st.booleans())
    def rename(self, pick, is_all):
        for _ in range(len(self.files) if is_all else 1):
            self.serial += 1
            self.put(replace(self.take(0 if is_all else pick), stem=f"renamed{self.serial}"))

    @rule(pick=PICKS, suffix=st.sampled_from([".jpg", ".png", ".bmp"]), scale=st.integers(1, 3))
    def save_again(self, pick, suffix, scale):
        self.put(replace(self.take(pick), suffix=suffix, scale=scale))

    @rule(pick=PICKS, to=PICKS, suffix=st.sampled_from([".jpg", ".png"]))
    def copy(self, pick, to, suffix):
        self.new_file(
            self.sources[to % len(self.sources)], self.files[pick % len(self.files)].photo, suffix=suffix
        )

    @precondition(loose_files)
    @rule(pick=PICKS, to=PICKS)
    def move_to_another_set(self, pick, to):
        file = self.take(pick, may_be_fixed=False)
        self.new_file(self.sources[to % len(self.sources)], file.photo, suffix=file.suffix, scale=file.scale)

    @precondition(lambda self: self.loose_files() and "names" not in self.pending)
    @rule(pick=PICKS, class_id=st.integers(0, 2), shift=st.sampled_from([0, 0, 5]))
    def relabel(self, pick, class_id, shift):
        photo = self.loose_files()[pick % len(self.loose_files())].photo
        if shift != self.shift_of[photo]:
            self.blurred.add(photo)  # with other boxes, another file of it only looks like it

        def change():
            self.class_of[photo], self.shift_of[photo] = class_id, shift

        self.rewrite(change)
        self.pending.add("labels")

    # What the user does to the project

    @rule(pick=PICKS, to_valid=st.booleans())
    def edit_the_train_list(self, pick, to_valid):
        """Strike an image from it, or move one to the valid list."""
        data = find_project(self.project).data
        lines = data.file("train").read_text().splitlines(keepends=True)
        files = Counter(file.photo for file in (*self.files, *self.away))
        synced = Counter(self.at_sync.values())

        def is_editable(line, image):
            """The photo has one file, which is as the last update saw it."""
            photo = self.at_sync[lines[line - 1].strip()]
            is_alone = (
                files[photo] == synced[photo] == 1 and image.exists() and world.photo_in(image) == photo
            )
            return is_alone and photo >= (FIXED // 2 if to_valid else FIXED)

        editable = [line for line, image in data.images("train") if is_editable(line, image)]
        if not (editable and data.valid):
            return
        line = editable[pick % len(editable)]
        photo = self.at_sync[lines[line - 1].strip()]
        data.file("train").write_text("".join(lines[: line - 1] + lines[line:]))
        if to_valid:
            data.file("valid").write_text(data.file("valid").read_text() + lines[line - 1])
            self.side_of[photo] = "train" if photo in self.trained else None
        else:
            self.struck.add(photo)

    @rule(is_alone=st.booleans())
    def move(self, is_alone):
        """The project moves with its sets, or alone, next to another set of the same name."""
        self.serial += 1
        if is_alone and self.project.name == "p":
            self.pydn().update()  # it can only find its sets where it last saw them
            self.check_synced()
            world.write_set(self.top / f"far{self.serial}/set", range(190, 194), name="x{}.png")
            self.project = self.project.rename(self.top / f"far{self.serial}/p")
        elif self.project.parent == self.base:
            self.pydn().update()
            self.check_synced()
            self.base = self.base.rename(self.top / f"base{self.serial}")
            self.project = self.base / self.project.name

    @rule(fault=FAULTS)
    def train(self, fault):
        def run():
            self.pydn().train(epochs=0.01, clear=True, skip_bad=True, seed=self.serial, device="numpy")

        photos = {
            world.photo_in(image)
            for side, image in world.listed(self.project)
            if side == "train" and image.exists()
        }
        self.serial += 1
        before = self.best_file()
        try:
            self.attempt(run, fault)
        except PydnError as error:
            assert re.search("at the last update|has moved|no image of|no image in this list", str(error))
        weights = self.weights()
        if weights is None:  # the last run was set aside, and this one did not get far enough to save
            self.marks = None
            return
        marks = world.outputs(weights, world.names_of(self.project))
        self.marks = [marks[name] for name in self.names_in_project()]
        if self.best_file() not in (None, before) or frozenset(self.marks) not in self.runs:
            self.runs.setdefault(frozenset(self.marks), []).append(marks)  # two runs may end alike
            self.trained |= photos
            self.side_of |= dict.fromkeys(photos, "train")
            COUNTS["trainings"] += 1

    @rule(fault=FAULTS)
    def update(self, fault):
        before = world.visible(self.project)
        if self.attempt(self.pydn().update, fault):
            find_project(self.project)
            if world.visible(self.project) == before:
                return
            COUNTS["changes finished after a fault"] += 1
        self.check_synced()
        after = world.visible(self.project)
        assert self.pydn().update().is_empty
        assert world.visible(self.project) == after

    @precondition(lambda self: self.marks)
    @rule(fault=FAULTS)
    def make_anew(self, fault):
        self.pydn().update()
        self.check_synced()
        before = world.visible(self.project)
        self.attempt(partial(self.create, self.project, force=True), fault)
        find_project(self.project)
        if world.visible(self.project) != before:
            self.trained, self.marks = set(), None
        self.check_synced()

    # The rules

    def attempt(self, action, fault):
        """Returns whether the fault has stopped the action."""
        with failing(*fault) if fault else nullcontext() as injected:
            try:
                action()
            except Killed:
                COUNTS["kills"] += 1
                return True
            except PydnError as error:
                if not (injected and injected.has_struck):
                    raise
                assert "no space left" in str(error)
                COUNTS["full disks"] += 1
                return True
        return False

    def pydn(self):
        return pydn.Project(self.project)

    def best_file(self):
        """What tells one file of best weights from the next."""
        return next((path.stat().st_mtime_ns for path in self.project.glob("backup/*_best.weights")), None)

    def weights(self):
        try:
            return find_project(self.project).trained_weights()
        except PydnError:
            return None

    def check_synced(self):
        COUNTS["syncs"] += 1
        self.pending.clear()
        listed = world.listed(self.project)
        assert len({image for _, image in listed}) == len(listed)
        photos = {image: world.photo_in(image) for _, image in listed}
        data = find_project(self.project).data
        lines = [
            line
            for side in ("train", "valid")
            if getattr(data, side)
            for line in data.file(side).read_text().splitlines()
        ]
        self.at_sync = dict(zip(lines, photos.values(), strict=True))

        # An image is what it shows.
        by_people = {file.photo for file in self.files if not file.is_draft}
        assert by_people - self.struck <= set(photos.values())
        assert set(photos.values()) <= {file.photo for file in self.files} | self.kept_by_project()
        assert (self.struck - self.blurred).isdisjoint(photos.values())
        for side, image in listed:
            photo = photos[image]
            if self.side_of.get(photo) is None or (photo in self.blurred and photo not in self.trained):
                self.side_of[photo] = side
            assert side == self.side_of[photo]
            assert side == "train" or not holds_draft(image)

        # A class is its name, and a draft displaces no person's label.
        names = world.names_of(self.project)
        assert sorted(names) == sorted(self.names)
        for photo, image in ((photo, image) for image, photo in photos.items()):
            if photo in by_people - self.blurred:
                assert self.class_in(image, names) == self.names[self.class_of[photo]]
        if self.marks:
            marks = world.outputs(self.weights(), names)
            assert [marks[name] for name in self.names] == self.marks
        for weights in self.project.glob("backup/run-*/*_best.weights"):
            if not any(weights.parent.glob("*.state")):  # it was stopped before it could record its names
                continue
            marks = world.outputs(
                weights, weights.with_name(f"{self.project.name}.names").read_text().split()
            )
            assert marks in self.runs[frozenset(marks.values())]

    def kept_by_project(self):
        """What was converted from a set stays while the set has no images at all."""
        is_one_empty = set(self.sources) != {file.source for file in self.files}
        return set(self.class_of) if is_one_empty else set()

    @invariant()
    def nothing_is_scored_that_should_not_be(self):
        COUNTS["steps"] += 1
        data = find_project(self.project).data
        try:
            scored = self.task.read(data, ["valid"]).samples if data.valid else []
        except PydnError as error:
            assert "names" in self.pending or "has moved" in str(error)
            return
        assert self.trained.isdisjoint(world.photo_in(sample.image) for sample in scored)
        assert not any(holds_draft(sample.image) for sample in scored)


class DetectorMachine(Machine):
    """Two darknet sets that number the classes differently, and an export."""

    task, cfg, sources = DETECTOR, world.DETECTOR_CFG, ("set", "batch", "voc")

    def prepare(self):
        self.spelt = list(self.names)  # by the sets, which a change of the project's names does not reach
        self.orders = {"set": [0, 1, 2], "batch": [2, 0, 1]}
        self.write_names()

    def write_names(self):
        for source, order in self.orders.items():
            (self.base / source).mkdir(parents=True, exist_ok=True)
            (self.base / source / "classes.txt").write_text("\n".join(self.spelt[i] for i in order))

    def path(self, file):
        return self.base / file.source / (file.stem + file.suffix)

    def write(self, file):
        image = world.write_photo(self.path(file), file.photo, file.scale)
        class_id, corners = self.class_of[file.photo], world.box_of(file.photo, self.shift_of[file.photo])
        if file.source == "voc":
            image.with_suffix(".xml").write_text(world.voc(self.spelt[class_id], corners, file.scale))
        elif file.is_draft:  # and a wrong one
            image.with_suffix(".txt").write_text(
                as_draft(world.row(self.orders[file.source].index((class_id + 1) % 3), corners))
            )
        else:
            image.with_suffix(".txt").write_text(world.row(self.orders[file.source].index(class_id), corners))

    def class_in(self, image, names):
        return names[int(image.with_suffix(".txt").read_text().split()[0])]

    def names_in_project(self):
        return self.names

    @rule(pick=PICKS, source=st.sampled_from(["set", "batch"]))
    def draft(self, pick, source):
        """A folder is drafted, which has new photos and a copy of an old one."""
        for photo in (self.files[pick % len(self.files)].photo, None, None):
            self.new_file(source, photo, is_draft=True)

    @precondition(lambda self: any(file.is_draft for file in self.files) and "names" not in self.pending)
    @rule(pick=PICKS)
    def correct_a_draft(self, pick):
        drafts = [file for file in self.files if file.is_draft]
        self.put(replace(self.take(self.files.index(drafts[pick % len(drafts)])), is_draft=False))
        self.pending.add("labels")

    @precondition(lambda self: not self.pending)
    @rule(source=st.sampled_from(["set", "batch"]), order=st.permutations([0, 1, 2]))
    def renumber(self, source, order):
        self.rewrite(lambda: self.orders.update({source: order}))
        self.write_names()
        self.pending.add("names")

    @precondition(lambda self: not self.pending)
    @rule(first=st.integers(0, 2))
    def swap_two_mistaken_names(self, first):
        self.pydn().update()
        self.check_synced()
        one, other = self.names[first], self.names[first - 1]
        self.names[first], self.names[first - 1] = other, one
        swapped = [{one: other, other: one}.get(name, name) for name in world.names_of(self.project)]
        find_project(self.project).data.file("names").write_text("\n".join(swapped))
        self.pending.add("names")


class ClassifierMachine(Machine):
    task, cfg, sources = CLASSIFIER, world.CLASSIFIER_CFG, ("set", "batch")

    def prepare(self):
        self.synced_names = list(self.names)

    def path(self, file):
        return self.base / file.source / self.names[self.class_of[file.photo]] / (file.stem + file.suffix)

    def write(self, file):
        world.write_photo(self.path(file), file.photo, file.scale)

    def class_in(self, image, names):
        return image.parent.name

    def names_in_project(self):
        return self.synced_names

    def check_synced(self):
        self.synced_names = list(self.names)
        self.blurred.clear()
        super().check_synced()

    @precondition(lambda self: not self.pending)
    @rule(first=st.integers(0, 2), is_swap=st.booleans())
    def rename_the_folders(self, first, is_swap):
        def change():
            self.serial += 1
            if is_swap:
                self.names[first], self.names[first - 1] = self.names[first - 1], self.names[first]
            else:
                self.names[first] = f"kind{self.serial}"

        self.rewrite(change)
        self.pending.add("names")


@pytest.mark.parametrize("machine", [DetectorMachine, ClassifierMachine])
def test_the_five_rules_hold(machine):
    COUNTS.clear()
    end = time.monotonic() + 60 * float(os.environ.get("PYDN_MACHINE_MINUTES", 0))
    run_state_machine_as_test(machine, settings=settings(UNSHRUNK, max_examples=12, stateful_step_count=40))
    while time.monotonic() < end:
        unseeded = settings(UNSHRUNK, max_examples=25, stateful_step_count=50, derandomize=False)
        run_state_machine_as_test(machine, settings=unseeded)
    print(dict(COUNTS))  # noqa: T201
    assert COUNTS["syncs"] > COUNTS["histories"] > 0
