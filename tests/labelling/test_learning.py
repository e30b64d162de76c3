"""How labels become a project and a model, and the model's boxes drafts."""

import math
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import pydn
from pydn.errors import PydnError
from pydn.labelling import drafting
from pydn.labelling.photos import WHOLE_IMAGE, Box
from pydn.labelling.rounds import Teaching
from pydn.labelling.session import labelling
from pydn.models.project_folder import find_project
from pydn.tasks import DETECTOR
from pydn.vision.images import write_image
from tests import tiny_detector
from tests.labelling.sets import CAT, CAT_ROW, DOG, DOG_ROW, finding, opened, without_processes, write_set
from tests.projects.world import CLASSIFIER_CFG, box_of, pixels, voc, write_photo


@pytest.fixture(autouse=True)
def tiny(monkeypatch):
    without_processes(monkeypatch)
    monkeypatch.setattr(drafting, "_model", None)
    tiny_detector.write_model()


@contextmanager
def session_on(*sources, out=None, from_="tiny", **teaching):
    with labelling(
        list(map(Path, sources or ["set"])), out, Teaching(from_, epochs=1, **teaching)
    ) as session:
        yield session


def settled(session):
    while (status := session.status()).is_busy:
        time.sleep(0.01)
    assert status.problem == ""
    return status


def give(session, photos, *boxes):
    """Label some images, and turn to another."""
    for photo in photos:
        session.save(photo, session.view(photo).version, boxes, is_done=True)
    session.upcoming(session.collection.left[0], set())


def listed(folder, side):
    dataset = DETECTOR.read(find_project(Path(folder)).data, [side])
    return {
        one.image.name: [dataset.names[class_id] for class_id in one.class_ids] for one in dataset.samples
    }


def test_a_model_drafts_the_classes_that_it_knows_by_name():
    photo = tiny_detector.write_photo("photo.png")
    drafting.load("tiny", has_boxes=True)
    found = pydn.load("tiny").detect(photo, classes="sea lion", nms=0)
    places = [pytest.approx(one.box.clipped(120, 80).as_fractions(120, 80), abs=1e-4) for one in found]
    drafts = drafting.see(photo, ["unicorn", "Sea_Lion"]).drafts
    assert {box.name for box in drafts} == {"Sea_Lion"}
    assert all(box.place in places for box in drafts)
    assert drafting.see(photo, ["unicorn"]).drafts == ()


def test_it_trains_after_ten_images_and_scores_on_those_that_are_held_out():
    write_set(count=14, names=["cat", "dog"])
    with session_on() as session:
        photos = session.collection.photos
        give(session, photos[:9], CAT)
        assert not settled(session).is_trained
        give(session, photos[9:10], CAT)
        status = settled(session)
    train, valid = listed("set", "train"), listed("set", "valid")
    assert status.rounds == 1
    assert [(grade.images, grade.classes) for grade in status.grades] == [(len(valid), 1)]
    assert sorted([*train, *valid]) == [f"{number}.png" for number in range(10)]
    assert pydn.load("set").names == ["cat", "dog"]


def test_near_copies_are_asked_for_last():
    for number in range(12):
        noise = np.random.default_rng(number).integers(8, size=pixels(0).shape, dtype=np.uint8)
        write_image(Path(f"set/{number % 3}-{number}.png"), pixels(number % 3) // 2 + noise)
    with session_on() as session:
        session.upcoming(None, set())
        settled(session)
        first = session.photo(session.upcoming(None, set())[0])
        rest = list(map(session.photo, session.upcoming(first, set())))
    scenes = [photo.path.name[0] for photo in (first, *rest)]
    assert sorted(scenes[:3]) == ["0", "1", "2"]
    assert len({first, *rest}) == 7


def test_no_round_starts_while_an_image_may_be_half_labelled(monkeypatch):
    monkeypatch.setattr("pydn.labelling.trainer._PATIENCE_SECONDS", math.inf)
    write_set(count=11, names=["cat"])
    with session_on() as session:
        for photo in session.collection.photos[:10]:
            session.save(photo, session.view(photo).version, [CAT], is_done=True)
        assert settled(session).rounds == 0


def test_only_its_own_rounds_are_dropped_when_they_are_set_aside():
    write_set(count=14, names=["cat"])
    with session_on() as session:
        photos = session.collection.photos
        for some in (photos[:10], photos[10:11]):
            give(session, some, CAT)
            settled(session)
        assert list(Path("set/backup").glob("run-*")) == []
        pydn.Project("set").train(epochs=3)
        own = find_project(Path("set")).weights.read_bytes()
        give(session, photos[11:12], CAT)
        assert settled(session).rounds == 3
    assert own in [path.read_bytes() for path in Path("set/backup").glob("run-*/*.weights")]


def test_a_round_that_was_trained_further_without_a_better_score_is_kept():
    write_set(count=14, names=["cat"])
    with session_on() as session:
        photos = session.collection.photos
        give(session, photos[:10], CAT)
        settled(session)
        further = find_project(Path("set")).weights.read_bytes()
        Path("set/backup/set_1000.weights").write_bytes(further)
        give(session, photos[10:11], CAT)
        assert settled(session).rounds == 2
    assert [path.read_bytes() for path in Path("set/backup").glob("run-*/set_1000.weights")] == [further]


def test_a_class_that_is_renamed_keeps_its_labels_and_frees_its_name():
    write_set(count=13, names=["dog"])
    with session_on() as session:
        *first, later, _, _ = session.collection.photos
        give(session, first, DOG)
        settled(session)
        session.rename_class("dog", "cat")
        session.trainer.ask()
        settled(session)
        session.add_class("dog")
        give(session, [later], DOG)
        settled(session)
    labels = listed("set", "train") | listed("set", "valid")
    assert labels == {photo.path.name: ["cat"] for photo in first} | {later.path.name: ["dog"]}
    assert pydn.load("set").names == ["cat", "dog"]


@pytest.mark.parametrize("suffix", [".txt", ".xml"])
def test_a_trained_project_goes_on_drafting_while_its_classes_change(suffix):
    for number in range(5):
        labels = f"0 {DOG_ROW}" if suffix == ".txt" else voc("dog", box_of(number))
        write_photo(f"set/{number}.png", number).with_suffix(suffix).write_text(labels)
    Path("set/classes.txt").write_text("dog\n")
    pydn.Project.create("set", "project", from_="tiny").train(epochs=1)
    with session_on("project", from_=None) as session:
        assert not settled(session).is_behind
        session.add_class("cat")
        session.rename_class("dog", "wolf")
        status = settled(session)
        assert status.classes == [("wolf", 5), ("cat", 0)]
        assert status.known_names[0] == "wolf"
    assert pydn.load("project").names == ["wolf", "cat"]


def test_the_project_takes_in_every_folder_at_the_end_and_stands_for_them():
    write_set("one", 7, ["cat", "dog"])
    write_set("two", 7, ["dog", "cat"], first=7)
    with session_on("one", "two", out=Path("project"), trains=False) as session:
        give(session, session.collection.photos[1:-1], CAT)
    labels = listed("project", "train") | listed("project", "valid")
    assert labels == {f"{number}.png": ["cat"] for number in range(1, 13)}
    again = opened("project")
    assert again.counts() == {"cat": 12}
    assert sorted(photo.path.name for photo in again.left) == ["0.png", "13.png"]


@pytest.mark.parametrize("has_record", [True, False])
def test_a_new_class_takes_no_number_that_only_the_project_names(has_record):
    write_set(count=4, names=["cat"])
    for number in range(4):
        Path(f"set/{number}.txt").write_text(f"0 {CAT_ROW}")
    pydn.Project.create("set", "project", from_="tiny")
    Path("project/project.names").write_text("cat\neel\n")
    Path("set/3.txt").write_text(f"1 {CAT_ROW}")
    if not has_record:
        Path("project/pydn.json").unlink()
    with session_on("project", trains=False) as session:
        session.add_class("dog")
        session.save(session.photo(0), session.view(session.photo(0)).version, [DOG], is_done=True)
    labels = listed("project", "train") | listed("project", "valid")
    assert labels == {"0.png": ["dog"], "1.png": ["cat"], "2.png": ["cat"], "3.png": ["eel"]}


def test_an_export_is_edited_in_its_project():
    for number in range(4):
        write_photo(f"export/{number}.png", number).with_suffix(".xml").write_text(voc("dog", box_of(number)))
    before = {path: path.read_bytes() for path in Path("export").iterdir()}
    with session_on("export", out=Path("project"), trains=False) as session:
        photo = session.collection.photos[0]
        session.add_class("cat")
        session.save(photo, session.view(photo).version, [CAT], is_done=True)
    assert {path: path.read_bytes() for path in Path("export").iterdir()} == before
    assert Path("project/converted/unsplit/0.txt").read_text() == f"1 {CAT_ROW}"
    assert opened("project").counts() == {"cat": 1, "dog": 3}


def test_a_classifiers_project_is_sorted_and_drafted():
    write_set("set/cat", 5)
    write_set("set/dog", 5, first=5)
    write_set("set", 2, first=10)
    Path("t.cfg").write_text(CLASSIFIER_CFG)
    pydn.Project.create("set", template="t.cfg")
    with session_on(from_=None) as session:
        first, second = session.collection.left
        give(session, [first], Box.of("dog", WHOLE_IMAGE))
        settled(session)
        (draft,) = session.view(second).boxes
    assert f"dog/{first.path.name}" in Path("set/train.txt").read_text() + Path("set/valid.txt").read_text()
    assert draft.name == pydn.load("set").classify(second.path)[0].name


def test_a_doubt_goes_when_it_is_mended_or_dismissed(monkeypatch):
    finding(monkeypatch, DOG)
    write_set(names=["cat", "dog"])
    Path("set/0.txt").write_text(f"0 {' '.join(map(str, DOG.place))}\n")
    Path("set/1.txt").write_text(f"0 {CAT_ROW}")
    with session_on() as session:
        session.doubts()
        settled(session)
        confused, unlabelled = session.doubts()
        assert (confused.image, confused.label) == (0, Box.of("cat", DOG.place))
        assert (unlabelled.image, unlabelled.box, unlabelled.label) == (1, DOG, None)
        give(session, [session.photo(0)], DOG)
        session.dismiss(session.photo(1), Box.of("dog", (0.76, 0.5, 0.3, 0.2)))
        assert session.doubts() == []
    assert opened().dismissed(opened().photos[1]) != []


def test_a_folder_is_labelled_by_one_command_at_a_time():
    write_set()
    with session_on(), pytest.raises(PydnError, match="being labelled already"), session_on():
        pass
