"""ONNX Runtime, with all its graph optimisations and the batch fixed."""

import numpy as np
import onnxruntime

from benchmarks.workers import Task, numbered


def forward(model: str, x: str, threads: int) -> Task:
    given, options = {"input": np.load(x)}, onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_free_dimension_override_by_name("batch", len(given["input"]))
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return Task(lambda: session.run(None, given), numbered(session.run(None, given)))
