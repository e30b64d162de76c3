"""A script that labels a set through the requests of `pydn label`, as a person who knows the true labels."""

import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import requests

import pydn
from benchmarks import tables
from benchmarks.bench import PYDN, Bench
from pydn.data.dataset import Dataset
from pydn.data.readers import read_dataset
from pydn.vision.boxes import iou

ROUNDS = (10, 20, 30, 40)  # after so many labelled images
EPOCHS = 60  # of a round. Its minutes would depend on the machine
_MEANT = 0.3  # the IoU from which on a draft is about an object,
_TIGHT = 0.7  # and that from which on it is left where it is
_PLACE = ("x", "y", "width", "height")

Box = dict[str, Any]


class Page(NamedTuple):
    """The requests that the page makes."""

    address: str

    def get(self, name: str, /, **query: object) -> Any:
        return _checked(requests.get(f"{self.address}api/{name}", query, timeout=60))

    def post(self, name: str, /, **body: object) -> Any:
        return _checked(requests.post(f"{self.address}api/{name}", json=body, timeout=60))

    def settled(self) -> Any:
        """The status, once the model has nothing more to do."""
        while (status := self.get("status"))["is_busy"]:
            time.sleep(1 if status["is_training"] else 0.1)
        if status["problem"]:
            raise RuntimeError(status["problem"])
        return status


@contextmanager
def labelling(*words: object) -> Iterator[Page]:
    """Run `pydn label` until the block ends."""
    command = [PYDN, "label", *map(str, words), "-dont_show"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield Page(server.stdout.readline().strip())
        finally:
            server.send_signal(signal.SIGTERM)


def played_user(bench: Bench) -> None:
    """Label Chess and Aquarium from nothing, and count the actions that the drafts save."""
    figures = "Images", "Boxes", "Actions", "Test mAP@0.5", "On the page", "Held out"
    tables.heading("Set", *figures)
    for folder in bench.sets or [bench.from_corpus(f"datasets/{name}") for name in ("chess", "aquarium")]:
        _play(bench, folder, (4, 6) if bench.quick else ROUNDS)


def _play(bench: Bench, folder: Path, rounds: Sequence[int]) -> None:
    """Print a row for each round. Without drafts, each box would be an action."""
    dataset = read_dataset(folder, bench.workspace)
    truth = dataset.with_samples(sample for sample in dataset.samples if sample.side != "test")
    test_data = bench.workspace / "test.data"
    test_data.write_text(f"test = {dataset.lists['test']}\nnames = {dataset.names_file}\n")
    photos = bench.workspace / folder.name
    photos.mkdir()
    for image in truth.images:
        shutil.copy(image, photos)
    true_boxes = _boxes_by_file(truth)

    with labelling(photos, "-epochs", 1 if bench.quick else EPOCHS, "-dont_train") as page:
        for name in truth.names:
            page.post("add", name=name)
        image, boxes, actions = None, 0, 0
        for count in range(1, rounds[-1] + 1):
            page.settled()
            image = page.post("upcoming", image=image)[0]
            page.post("upcoming", image=image)
            page.settled()
            view = page.get("view", image=image)
            labels, cost = corrected(view["boxes"], true_boxes[Path(view["file"]).name])
            page.post("save", image=image, version=view["version"], boxes=labels, is_done=True)
            boxes += len(labels)
            actions += cost
            if count in rounds:
                page.post("train")
                score, held_out, *_ = (page.settled()["grades"] or [(np.nan, 0)])[-1]
                tested = pydn.load(photos).score(test_data, list="test").map
                cells = count, boxes, actions, f"{tested:.3f}", f"{score:.3f}", held_out
                tables.row(folder.name, *map(str, cells))


def corrected(drafts: Sequence[Box], truths: Sequence[Box]) -> tuple[list[Box], int]:
    """The labels that a person would leave, and their actions: to draw, move, rename, delete or accept."""
    overlaps = iou(_places(truths)[:, None], _places(drafts))
    labels, actions, used = list(truths), 0, 0
    while overlaps.size and overlaps.max() >= _MEANT:
        truth, draft = np.unravel_index(overlaps.argmax(), overlaps.shape)
        if overlaps[truth, draft] >= _TIGHT:
            labels[truth] = truths[truth] | {key: drafts[draft][key] for key in _PLACE}
        else:
            actions += 1
        actions += drafts[draft]["name"] != truths[truth]["name"]
        overlaps[truth] = overlaps[:, draft] = 0
        used += 1
    drawn, deleted = len(truths) - used, len(drafts) - used
    is_accepted = bool(drafts) or not truths
    actions += drawn + deleted + is_accepted
    from_nothing = 1 + len(truths)  # one key deletes all drafts
    return (labels, actions) if actions <= from_nothing else (list(truths), from_nothing)


def _boxes_by_file(dataset: Dataset) -> dict[str, list[Box]]:
    return {
        sample.image.name: [
            {"name": dataset.names[int(class_id)], **dict(zip(_PLACE, place, strict=True))}
            for class_id, *place in sample.labels.tolist()
        ]
        for sample in dataset.samples
    }


def _places(boxes: Sequence[Box]) -> np.ndarray:
    return np.array([[box[key] for key in _PLACE] for box in boxes]).reshape(-1, 4)


def _checked(response: requests.Response) -> Any:
    if not response.ok:
        raise RuntimeError(response.text)
    return response.json()
