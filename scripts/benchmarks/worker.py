"""One contender's forward pass, in a process and maybe an environment of its own.

    worker.py ENGINE CFG WEIGHTS INPUT.npy OUTPUTS.npz THREADS LAYER...

It saves the outputs of the layers, then answers each line on stdin with the milliseconds of one pass.
"""

import sys
import time
from collections.abc import Callable

import numpy as np

Engine = tuple[Callable[[], object], list[np.ndarray]]


def pydn(cfg: str, weights: str, x: np.ndarray, threads: int, layers: list[int]) -> Engine:
    from pydn import load

    net = load(cfg, weights, device="cpu")  # PYDN_THREADS is set
    with net._engine.infer(x.transpose(0, 2, 3, 1), layers) as outputs:
        return lambda: net.forward(x), [net._engine.backend.export(output) for output in outputs]


def opencv(cfg: str, weights: str, x: np.ndarray, threads: int, layers: list[int]) -> Engine:
    import cv2

    cv2.setNumThreads(threads)
    net = cv2.dnn.readNetFromDarknet(cfg, weights)
    heads = net.getUnconnectedOutLayersNames()

    def forward(names: list[str]) -> list[np.ndarray]:
        net.setInput(x)
        return net.forward(names)

    return lambda: forward(heads), [
        output.copy() for output in forward([f"conv_{layer}" for layer in layers])
    ]


def main(engine: str, cfg: str, weights: str, given: str, saved: str, threads: str, *layers: str) -> None:
    load = {"pydn": pydn, "opencv": opencv}[engine]
    forward, outputs = load(cfg, weights, np.load(given), int(threads), list(map(int, layers)))
    np.savez(saved, *(output.ravel() for output in outputs))
    for _ in sys.stdin:
        start = time.perf_counter()
        forward()
        print(f"Predicted in {1000 * (time.perf_counter() - start)} milli-seconds", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
