"""A model's drafts may be trained on, but are never scored against and never displace a person's labels."""

import json
from pathlib import Path

import pytest

from tests.projects import world
from tests.projects.world import sides

SET = Path("set")


@pytest.fixture
def draft(cli):
    def draft(folder):
        run = cli("detect", "p", folder, "-save_labels", "-thresh", 0.01, "-device", "numpy")
        assert run.status == 0, run.err

    return draft


def score(cli):
    cli("test", "p", "-out", "score.json", "-device", "numpy")
    return json.loads(Path("score.json").read_text())


@pytest.mark.parametrize("write", [world.write_set, world.write_voc])
def test_drafts_change_no_score_until_a_person_has_checked_them(new, update, train, draft, cli, write):
    write(SET, range(10))
    new()
    train()
    before, labelled = score(cli), world.classes("p")
    for photo in range(10, 40):
        world.write_photo(SET / f"p{photo}.png", photo)
    draft(SET)
    assert "drafts of images that are held out" in update().err
    assert score(cli) == before
    assert labelled.items() <= world.classes("p").items()
    assert {side for photo, side in sides("p").items() if photo >= 10} == {"train"}
    assert "reaches past" not in cli("check", "p").err

    for photo in range(10, 40):
        (SET / f"p{photo}.txt").write_text(world.row(0, world.box_of(photo)))
    update()
    assert len(sides("p")) == 40
    assert score(cli)["images"] > before["images"]


def test_a_projects_drafts_may_join_its_labels_though_the_set_names_no_classes(new, train, draft):
    world.write_set(SET, range(10))
    (SET / "classes.txt").unlink()
    new()
    train()
    world.write_photo(SET / "more.png", 20)
    draft(SET)
    assert (SET / "more.txt").exists()


def test_a_draft_in_the_valid_list_of_any_set_is_not_scored(new, train, draft, cli):
    world.write_set(SET, range(15))
    new()
    train()
    before = score(cli)["images"]
    next(image for side, image in world.listed("p") if side == "valid").with_suffix(".txt").unlink()
    draft(SET)
    Path("p/pydn.json").unlink()
    assert score(cli)["images"] == before - 1
