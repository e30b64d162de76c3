"""OpenVINO, tuned for latency and with the batch fixed. Left alone, it would pick bfloat16 where it can."""

import sys

import numpy as np

from benchmarks.workers import Task, numbered

sys.modules["openvino_telemetry"] = None  # OpenVINO then sends no usage reports


def forward(model: str, x: str, threads: int, half: bool = False) -> Task:
    import openvino

    core, given = openvino.Core(), np.load(x)
    graph = core.read_model(model)
    graph.reshape(given.shape)
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "bf16" if half else "f32"}
    # By default it would leave the second thread of each core unused, and so get fewer than the others.
    settings |= {"INFERENCE_NUM_THREADS": threads, "ENABLE_HYPER_THREADING": True}
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    outputs = request.infer([given]).to_tuple()
    return Task(lambda: request.infer([given], share_inputs=True, share_outputs=True), numbered(outputs))
