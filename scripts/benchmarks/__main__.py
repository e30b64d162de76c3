"""Time pydn beside its peers in one run, and print the results as Markdown tables.

Each peer's outputs are checked against pydn's before it is timed. A ratio above 1 means that pydn is faster.
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

from benchmarks import (
    accuracy,
    forward,
    gpu,
    imported,
    label_page,
    labelling,
    precisions,
    process,
    projects,
    ranks,
    scaling,
    serving,
    text,
    tracking,
    training,
    video,
)
from benchmarks.bench import PEERS, Bench, MissingError
from benchmarks.environments import REQUIREMENTS
from pydn.backends.cores import usable_cores
from pydn.backends.cpu import target
from pydn.backends.devices import backend_for

SUITES = {
    "forward": forward.float_networks,
    "half": precisions.half_networks,
    "int8": precisions.int8_networks,
    "fastest": precisions.at_their_fastest,
    "rounding": precisions.cost_in_map,
    "xnor": forward.xnor_network,
    "photo": process.one_photo,
    "first": process.first_run,
    "folder": process.folder_of_photos,
    "memory": process.memory_over_photos,
    "video": video.demo,
    "serve": serving.speed,
    "soak": serving.soak,
    "tracking": tracking.accuracy,
    "training": training.detectors,
    "autocast": training.in_bfloat16,
    "onnx": imported.forward_passes,
    "onnx_step": imported.training_steps,
    "onnx_photo": imported.one_photo,
    "generate": text.generate,
    "recurrent": text.training_steps,
    "projects": projects.new_and_update,
    "label_page": label_page.page_speed,
    "labelling": labelling.played_user,
    "ranks": ranks.two_against_one,
    "scaling": scaling.on_many_cores,
    "gpu": gpu.against_pytorch,
    "accuracy": accuracy.at_the_defaults,
    "tuning": accuracy.from_yolov8n,
}
_LONG_SUITES = ("accuracy", "tuning", "rounding", "labelling")  # which only run when they are named


def main() -> None:
    options = _parser().parse_args()
    # These two slow NumPy where they are set wrongly; the others give every contender the same threads.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    for name in ("PYDN_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[name] = str(options.threads)
    os.environ["OPENBLAS_THREAD_TIMEOUT"] = "4"  # as pydn's command line sets it
    print(f"{target.CPU}, {backend_for('cpu')}" + ". A smoke test: its figures mean nothing." * options.quick)

    corpus = os.environ.get("PYDN_CORPUS")
    with tempfile.TemporaryDirectory() as workspace:
        _keep_ultralytics_offline(Path(workspace))
        bench = Bench(
            workspace=Path(workspace),
            threads=options.threads,
            quick=options.quick,
            peers=options.peer or PEERS,
            models=options.model,
            sets=options.set,
            environments=dict(options.env),
            darknets={"alexeyab": options.darknet, "pjreddie": options.pjreddie},
            corpus=_absolute(corpus) if corpus else None,
            detections=options.detections,
        )
        for name in options.only or [name for name in SUITES if name not in _LONG_SUITES]:
            try:
                SUITES[name](bench)
            except MissingError as error:
                print(f"\nThe {name} suite is left out: it needs {error}.")
            _report_spread(bench)


def _report_spread(bench: Bench) -> None:
    if bench.spreads:
        usual, most = statistics.median(bench.spreads) - 1, max(bench.spreads) - 1
        print(f"\nA contender's median turn was {usual:.0%} slower than its best, and at most {most:.0%}.")
    bench.spreads.clear()


def _keep_ultralytics_offline(folder: Path) -> None:
    """It would send usage statistics, install packages, and fetch a font."""
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=str(folder))
    (folder / "Ultralytics").mkdir()
    (folder / "Ultralytics/Arial.ttf").touch()


def _parser() -> argparse.ArgumentParser:
    suites = "\n".join(f"  {name:12}{suite.__doc__}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        "scripts/bench",
        description=__doc__,
        epilog=f"suites:\n{suites}\n\nyolo-fastest-1.1 and darknet's own cfgs come from $PYDN_CORPUS.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--only", choices=SUITES, action="append", metavar="SUITE", help="run just this suite; repeatable")
    add("--peer", choices=PEERS, action="append", help="time just this peer; repeatable")
    add("--model", choices=forward.MODELS, action="append", help="time just this network; repeatable")
    add("--set", type=_absolute, action="append", metavar="DIR", help="train on this folder; repeatable")
    add("--threads", type=int, default=usable_cores())
    add("--darknet", type=_absolute, metavar="BINARY", help="AlexeyAB's darknet; without it, it is left out")
    add("--pjreddie", type=_absolute, metavar="BINARY", help="pjreddie's darknet, which can generate text")
    add("--detections", type=_absolute, metavar="FOLDER", help="data/train of github.com/abewley/sort")
    add(
        "--env",
        type=_environment,
        action="append",
        default=[],
        metavar="NAME=VENV",
        help=f"use this environment for {' or '.join(REQUIREMENTS)}, in place of making one in pydn's cache",
    )
    add("--quick", action="store_true", help="small inputs and one round, to see that everything runs")
    return parser


def _absolute(written: str) -> Path:
    if not Path(written).exists():
        raise argparse.ArgumentTypeError(f"{written} is not there")
    return Path(written).absolute()


def _environment(written: str) -> tuple[str, Path]:
    name, _, folder = written.partition("=")
    if name not in REQUIREMENTS or not folder:
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(REQUIREMENTS)}, then = and a folder")
    return name, _absolute(folder)


if __name__ == "__main__":
    main()
