"""One contender: `python -m benchmarks.workers.serve ENGINE TASK ARGUMENTS_AS_JSON OUTPUTS.npz`.

It saves the task's outputs, then answers each line on stdin with the time of one step, in darknet's words.
"""

import importlib
import json
import sys
import time

import numpy as np


def main(engine: str, name: str, arguments: str, saved: str) -> None:
    task = getattr(importlib.import_module(f"benchmarks.workers.on_{engine}"), name)(**json.loads(arguments))
    np.savez(saved, **{key: np.ravel(values) for key, values in task.outputs.items()})
    for _ in sys.stdin:
        start = time.perf_counter()
        task.step()
        print(f"Predicted in {1000 * (time.perf_counter() - start):f} milli-seconds", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
