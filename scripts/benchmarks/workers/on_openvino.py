"""OpenVINO, tuned for latency and with the batch fixed. Left alone, it would pick bfloat16 where it can."""

import os
import sys

import numpy as np

from benchmarks.workers import SATURATES, Task, numbered

sys.modules["openvino_telemetry"] = None  # OpenVINO then sends no usage reports
os.environ["NNCF_CI"] = "1"  # nor does NNCF

THRESH = 0.005  # that of `detector map`


def forward(model: str, x: str, threads: int, half: bool = False, int8: bool = False) -> Task:
    given = np.load(x)
    request = _compiled(model, given, threads, half, [given] * int8)
    outputs = request.infer([given]).to_tuple()
    return Task(lambda: request.infer([given], share_inputs=True, share_outputs=True), numbered(outputs))


def detect(model: str, x: str, threads: int, half: bool = False, int8: bool = False) -> Task:
    """Like `forward`, for a YOLO as its makers export it. The output is its best score."""
    step, outputs = forward(model, x, threads, half, int8)
    (predictions,) = outputs["output 0"]
    has_objectness = len(predictions) > predictions.shape[1]  # (boxes, 5 + classes), not (4 + classes, boxes)
    scores = predictions[:, 4:5] * predictions[:, 5:] if has_objectness else predictions[4:]
    return Task(step, {"best score": scores.max()})


def candidates(model: str, train: str, valid: str, threads: int) -> Task:
    """In int8. The outputs are each image's rows of a box and its scores, and there is nothing to time."""
    examples = list(np.load(train).astype(np.float32, order="C")[:, None])
    request, found = _compiled(model, examples[0], threads, False, examples), []
    for image in np.load(valid, mmap_mode="r"):
        (boxes,), (scores,) = request.infer([image[None].astype(np.float32, order="C")]).to_tuple()
        found.append(np.column_stack([boxes, scores * (scores > THRESH)])[scores.max(1) > THRESH])
    return Task(lambda: None, numbered(found))


def _compiled(model: str, x: np.ndarray, threads: int, half: bool, examples: list[np.ndarray]):
    """With examples, it is quantised by NNCF."""
    import openvino

    core = openvino.Core()
    graph = core.read_model(model)
    graph.reshape(x.shape)
    if examples:
        import nncf

        heads = nncf.IgnoredScope(names=_after_the_convolutions(graph), validate=False)
        fix = nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE if SATURATES else None)
        options = {"subset_size": len(examples), "ignored_scope": heads, "advanced_parameters": fix}
        graph = nncf.quantize(graph, nncf.Dataset(examples), **options)
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "bf16" if half else "f32"}
    # By default it would leave the second thread of each core unused, and so get fewer than the others.
    settings |= {"INFERENCE_NUM_THREADS": threads, "ENABLE_HYPER_THREADING": True}
    return core.compile_model(graph, "CPU", settings).create_infer_request()


def _after_the_convolutions(graph) -> list[str]:
    """The operations that lead to no convolution. Quantised, the heads' decoding would cost it accuracy."""
    leading = set()
    for op in reversed(ops := graph.get_ordered_ops()):
        if "Convolution" in op.get_type_name() or op.get_friendly_name() in leading:
            leading |= {
                op.get_friendly_name(),
                *(one.get_node().get_friendly_name() for one in op.input_values()),
            }
    return [op.get_friendly_name() for op in ops if op.get_friendly_name() not in leading]
