"""Ultralytics' networks, built from their descriptions, so that nothing is downloaded."""

import cv2
import numpy as np
import torch
from ultralytics import YOLO
from ultralytics.cfg import get_cfg

from benchmarks.workers import Task


def export(name: str, photo: str, threads: int) -> Task:
    """Write NAME.onnx. Batch norm gets a photo's statistics, without which random weights give only zeros."""
    torch.manual_seed(0)
    model = YOLO(f"{name}.yaml")
    for module in model.model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.bias.data.fill_(1)  # mostly linear activations do not amplify rounding errors
    with torch.no_grad():
        model.model.train()(torch.from_numpy(cv2.dnn.blobFromImage(cv2.imread(photo), 1 / 255, (640, 640))))
    model.export(format="onnx")
    return Task(lambda: None, {})


def train(name: str, batch: str, half: bool, threads: int) -> Task:
    """Channels-last, with Ultralytics' own loss."""
    torch.set_num_threads(threads)
    network = YOLO(f"{name}.yaml").model.train().to(memory_format=torch.channels_last)
    network.args = get_cfg()
    arrays = np.load(batch)
    truth = torch.from_numpy(arrays["truth"]).float()
    images, boxes_per_image, _ = truth.shape
    given = {
        "img": torch.from_numpy(arrays["x"]).contiguous(memory_format=torch.channels_last),
        "batch_idx": torch.arange(images).repeat_interleave(boxes_per_image).float(),
        "cls": truth[..., :1].flatten(0, 1),
        "bboxes": truth[..., 1:].flatten(0, 1),
    }
    optimiser = torch.optim.SGD(network.parameters(), 1e-5, momentum=0.9, weight_decay=5e-4, fused=True)

    def step() -> None:
        optimiser.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=half):
            losses, _ = network(given)
        losses.sum().backward()
        optimiser.step()

    return Task(step, {})
