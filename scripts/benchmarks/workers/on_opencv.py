"""OpenCV 4's dnn module, which reads darknet's files."""

import cv2
import numpy as np

from benchmarks.workers import Task, numbered


def forward(cfg: str, weights: str, x: str, maps: list[int], threads: int) -> Task:
    cv2.setNumThreads(threads)
    net, given = cv2.dnn.readNetFromDarknet(cfg, weights), np.load(x)
    ends = net.getUnconnectedOutLayersNames()

    def run(names: list[str]) -> list[np.ndarray]:
        net.setInput(given)
        return net.forward(names)

    compared = [output.copy() for output in run([f"conv_{layer}" for layer in maps] or ends)]
    return Task(lambda: run(ends), numbered(compared, "map" if maps else "output"))
