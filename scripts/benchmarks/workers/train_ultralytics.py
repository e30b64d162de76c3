"""Trains Ultralytics' YOLO11n from scratch for so many seconds, and scores it with its own validator.

The job comes as JSON on stdin. The working directory gets the set, the run, and the scores in scores.json.
"""

import json
import sys
from pathlib import Path

import torch
from ultralytics import YOLO, settings


def write_set(names, lists):
    for key, samples in lists.items():
        for folder in ("images", "labels"):
            Path(folder, key).mkdir(parents=True)
        for number, (image, boxes) in enumerate(samples):
            Path("images", key, f"{number}{Path(image).suffix}").symlink_to(image)
            rows = (f"{class_id:.0f} {x} {y} {w} {h}\n" for class_id, x, y, w, h in boxes)
            Path("labels", key, f"{number}.txt").write_text("".join(rows))
    parts = {"val" if key == "valid" else key: f"images/{key}" for key in lists}
    Path("data.yaml").write_text(json.dumps({"path": str(Path.cwd()), "names": names, **parts}))


if __name__ == "__main__":
    job = json.load(sys.stdin)
    settings.update(sync=False)
    write_set(job["names"], job["lists"])
    model = YOLO("yolo11n.yaml")
    model.add_callback("on_train_start", lambda trainer: torch.set_num_threads(job["threads"]))
    shared = {"data": "data.yaml", "imgsz": job["side"], "device": "cpu", "plots": False}
    shared |= {"project": str(Path("runs").absolute())}
    model.train(time=job["seconds"] / 3600, pretrained=False, cache=True, seed=1, **shared)
    score = model.val(split="test" if "test" in job["lists"] else "val", **shared).box
    Path("scores.json").write_text(json.dumps([float(score.map50), float(score.map)]))
