"""Time pydn beside OpenCV 4's dnn module and darknet, and print the results as Markdown tables."""

import argparse
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks import forward, models, process
from pydn.backends.cores import usable_cores
from pydn.backends.cpu import target
from pydn.backends.devices import backend_for
from pydn.zoo.bundled import bundled

PARTS = ("forward", "process", "memory")


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument(
        "--darknet", type=Path, help="AlexeyAB's darknet binary; without it, darknet is left out"
    )
    parser.add_argument("--only", choices=PARTS, action="append", help="run just this part")
    parser.add_argument("--threads", type=int, default=usable_cores())
    options = parser.parse_args()
    darknet, parts = options.darknet and options.darknet.resolve(), options.only or PARTS

    # These two slow NumPy where they are set wrongly; the others give every contender the same threads.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    os.environ.update(dict.fromkeys(("PYDN_THREADS", "OMP_NUM_THREADS"), str(options.threads)))
    print(f"{target.CPU}, {backend_for('cpu')}")

    with tempfile.TemporaryDirectory() as folder:
        workspace, photo = Path(folder), bundled("data/astronaut.jpg")
        dense = [models.synthetic(name, photo, workspace) for name in ("yolov4-tiny", "yolov4")]
        corpus = os.environ.get("PYDN_CORPUS")
        small = (
            [models.published(Path(corpus, "models/yolo-fastest-1.1").resolve(), photo, workspace)]
            if corpus
            else []
        )

        if "forward" in parts:
            peers = ["opencv", *["darknet"] * bool(darknet)]
            heading(["Forward pass", "pydn, ms", *(f"{peer}, ms (× pydn's)" for peer in peers)])
            for model in small + dense:
                times = forward.time_forward(model, options.threads, darknet, workspace)
                ours = times["pydn"]
                row(
                    [
                        model.name,
                        f"{ours:.1f}",
                        *(f"{times[peer]:.1f} ({times[peer] / ours:.1f}×)" for peer in peers),
                    ]
                )

        if "process" in parts:
            heading(
                ["One photo, whole process", "pydn", *["darknet", "pydn's share of the time"] * bool(darknet)]
            )
            for model in dense:
                costs = process.one_photo(model, darknet, workspace)
                share = [f"{costs['pydn'].seconds / costs['darknet'].seconds:.2f}"] if darknet else []
                row([model.name, *map(describe, costs.values()), *share])
            row(
                [
                    f"{dense[0].name}, first run ever",
                    describe(process.first_run(dense[0], workspace)),
                    *[""] * 2 * bool(darknet),
                ]
            )

        if "memory" in parts:
            heading([f"A folder to JSON, {dense[0].name}", "pydn"])
            for count in (100, 1000):
                row([f"{count:,} photos", describe(process.many_photos(dense[0], count, workspace))])


def describe(cost: process.Cost) -> str:
    return f"{cost.seconds:.2f} s, {cost.megabytes:,.0f} MB"


def heading(cells: Sequence[str]) -> None:
    print()
    row(cells)
    row(["---"] * len(cells))


def row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


main()
