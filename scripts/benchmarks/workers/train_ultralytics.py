"""Trains Ultralytics' YOLOv8n, from the weights in an ONNX file, for so many seconds of one thread.

The job comes as JSON on stdin. The working directory gets the set, the run, and the best model as best.onnx.
"""

import json
import shutil
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import cv2
import onnx
import torch
from ultralytics import YOLO, settings
from ultralytics.engine import trainer
from ultralytics.nn.modules import Conv

_IMAGES_FOR_NORMS = 16


def write_set(names, lists):
    for key, samples in lists.items():
        for folder in ("images", "labels"):
            Path(folder, key).mkdir(parents=True)
        for number, (image, boxes) in enumerate(samples):
            Path("images", key, f"{number}{Path(image).suffix}").symlink_to(image)
            rows = (f"{class_id:.0f} {x} {y} {w} {h}\n" for class_id, x, y, w, h in boxes)
            Path("labels", key, f"{number}.txt").write_text("".join(rows))
    parts = {"train": "images/train", "val": "images/valid"}
    Path("data.yaml").write_text(json.dumps({"path": str(Path.cwd()), "names": names, **parts}))


def write_checkpoint(exported, images, side):
    """Write start.pt. The export has folded each batch norm away, so each is set to undo its own effect."""
    values = {
        one.name: torch.tensor(onnx.numpy_helper.to_array(one)).float()
        for one in onnx.load(exported).graph.initializer
    }
    model = YOLO("yolov8n.yaml")
    network = model.model.eval()
    network.load_state_dict(values, strict=False)
    for name, module in network.named_modules():
        if isinstance(module, Conv):
            module.bn.register_forward_pre_hook(undoing(values[f"{name}.conv.bias"]))
    pixels = cv2.dnn.blobFromImages(
        [cv2.imread(image) for image in images], 1 / 255, (side, side), swapRB=True
    )
    with torch.no_grad():
        network(torch.from_numpy(pixels))
    for module in network.modules():
        module._forward_pre_hooks.clear()
    torch.save({"model": network, "train_args": {}}, "start.pt")


def undoing(bias):
    def measure(norm, inputs):
        variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
        norm.running_mean.copy_(mean)
        norm.running_var.copy_(variance)
        norm.weight.copy_((variance + norm.eps).sqrt())
        norm.bias.copy_(mean + bias)

    return measure


if __name__ == "__main__":
    job = json.load(sys.stdin)
    settings.update(sync=False)
    write_set(job["names"], job["lists"])
    images = [image for image, _ in job["lists"]["train"]]
    write_checkpoint(job["weights"], images[:: len(images) // _IMAGES_FOR_NORMS + 1], job["side"])

    trainer.time = SimpleNamespace(time=time.process_time)  # its budget goes by the clock
    model = YOLO("start.pt")
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(1))
    options = {"data": "data.yaml", "device": "cpu", "plots": False, "project": str(Path("runs").absolute())}
    model.train(time=job["seconds"] / 3600, imgsz=job["side"], cache=True, seed=1, **options)
    shutil.copyfile(model.export(format="onnx", imgsz=job["side"]), "best.onnx")
