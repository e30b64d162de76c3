"""ONNX Runtime, with all its graph optimisations and the batch fixed."""

from types import SimpleNamespace

import numpy as np
import onnxruntime

from benchmarks.workers import SATURATES, Task, numbered


def forward(model: str, x: str, threads: int, int8: bool = False) -> Task:
    given, options = {"input": np.load(x)}, onnxruntime.SessionOptions()
    model = _quantised(model, given) if int8 else model
    options.intra_op_num_threads = threads
    options.add_free_dimension_override_by_name("batch", len(given["input"]))
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return Task(lambda: session.run(None, given), numbered(session.run(None, given)))


def _quantised(model: str, example: dict[str, np.ndarray]) -> str:
    """Statically, with unsigned inputs and signed weights, as its guide advises for x86."""
    import onnx
    from onnxruntime import quantization

    examples, target = iter([example]), f"{model}.int8.onnx"
    reader = SimpleNamespace(get_next=lambda: next(examples, None))
    onnx.save(onnx.version_converter.convert_version(onnx.load(model), 13), target)  # for a scale per channel
    quantization.quant_pre_process(target, target, skip_symbolic_shape=True)
    options = {"activation_type": quantization.QuantType.QUInt8, "reduce_range": SATURATES}
    quantization.quantize_static(target, target, reader, per_channel=True, **options)
    return target
