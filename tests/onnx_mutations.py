"""Damaging small ONNX models at random. `python -m tests.onnx_mutations SECONDS` fuzzes the importer."""

import contextlib
import logging
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import AttributeProto, helper

from pydn.backends.reference import Backend
from pydn.errors import PydnError
from pydn.layers.context import Pass
from pydn.models.importers.onnx.conversion import convert
from pydn.models.importers.onnx.operators import OPERATORS
from pydn.network.loading import load_network
from tests import onnx_graphs as graphs

SEEDS = {
    "anchored": partial(graphs.sketched, graphs.anchored),
    "anchor-free": partial(graphs.sketched, graphs.anchor_free),
    "yolox": partial(graphs.sketched, graphs.yolox),
    "nms": partial(graphs.sketched, graphs.best_boxes, overlap=0.5),
    "classifier": partial(graphs.sketched, graphs.classifier),
}

_NUMBERS = [0, 1, -1, 2, 3, 4, -2, 16, 1000, 2**20, 2**31, 2**40, -(2**63), 2**63 - 1]
_OPERATORS = [
    *OPERATORS,
    "Conv",
    "ConvTranspose",
    "Gemm",
    "MaxPool",
    "AveragePool",
    "Identity",
    "Split",
    "Shape",
]
_MOST_VALUES = 2**22  # of a network that is run, and not just loaded
_MOST_WEIGHT = 100  # with more, rounding decides the result


def _pick(rng, items):
    return items[rng.integers(len(items))]


def _swap_operator(model, rng):
    _pick(rng, model.graph.node).op_type = _pick(rng, _OPERATORS)


def _rewire(model, rng):
    node = _pick(rng, model.graph.node)
    names = [name for other in model.graph.node for name in (*other.input, *other.output)]
    node.input[rng.integers(len(node.input))] = _pick(rng, names)


def _reverse_inputs(model, rng):
    _pick(rng, model.graph.node).input.reverse()


def _change_attribute(model, rng):
    attribute = _pick(rng, [one for node in model.graph.node for one in node.attribute])
    if attribute.ints:
        places = [rng.integers(len(attribute.ints))] if rng.random() < 0.5 else range(len(attribute.ints))
        number = _pick(rng, _NUMBERS)
        for place in places:
            attribute.ints[place] = number
    else:
        attribute.i = _pick(rng, _NUMBERS)
        attribute.type = AttributeProto.INT


def _change_constant(model, rng):
    tensor = _pick(rng, [one for one in model.graph.initializer if len(one.raw_data) <= 64])
    values = np.frombuffer(tensor.raw_data, helper.tensor_dtype_to_np_dtype(tensor.data_type)).copy()
    values[rng.integers(len(values))] = _pick(rng, _NUMBERS)
    tensor.raw_data = values.tobytes()


def _change_shape(model, rng):
    if rng.random() < 0.5:
        _pick(rng, model.graph.input[0].type.tensor_type.shape.dim).dim_value = _pick(rng, _NUMBERS)
    else:
        sides = _pick(rng, [one.dims for one in model.graph.initializer if one.dims])
        sides[rng.integers(len(sides))] = _pick(rng, _NUMBERS)


def _move_output(model, rng):
    model.graph.output[0].name = _pick(rng, model.graph.node).output[0]


_MUTATIONS = [
    *(_swap_operator, _rewire, _reverse_inputs, _change_attribute, _change_constant) * 2,
    *(_change_shape, _move_output),
]


def mutated(model, rng):
    """The bytes of a model after a change or three to its graph, and now and then to the bytes themselves."""
    for _ in range(_pick(rng, [1, 1, 2, 3])):
        _pick(rng, _MUTATIONS)(model, rng)
    data = bytearray(model.SerializeToString())
    if rng.random() < 0.2:
        data[rng.integers(min(len(data), 5000))] = rng.integers(256)  # the nodes come first
    return bytes(data)


def try_importing(data, path):
    """Say what became of a model. Any error but pydn's own is a fault, and so is a result that differs."""
    path.write_bytes(data)
    try:
        model, _ = convert(path)
        model.write(path.with_suffix(""))
        network = load_network(path.with_suffix(".cfg"), path.with_suffix(".weights"), Backend(), quiet=True)
    except PydnError:
        return "refused"
    finally:
        path.with_suffix(".weights").unlink(missing_ok=True)
    is_large = max(shape.size for shape in network.graph.shapes.values()) > _MOST_VALUES
    is_wild = any(abs(parameter.value).max() > _MOST_WEIGHT for parameter in network.graph.parameters)
    if model.notices or is_large or is_wild:
        return "loads"
    return _compared(network, path)


@np.errstate(all="ignore")
def _compared(network, path):
    """The best score is in every form of output, and depends on the whole of the body."""
    graph = network.graph
    height, width, channels, _ = graph.input_shape
    x = np.random.default_rng(0).random((1, channels, height, width), np.float32)
    is_yolox = graph.layers[-1].sections[0] == "yolox"
    want = _before_choosing(path, x[:, ::-1] * 255 if is_yolox else x, bool(graph.detectors))
    with network.infer(x.transpose(0, 2, 3, 1), network.results) as outputs:
        run = Pass(Backend(), graph.input_shape)
        heads = zip(graph.detectors, outputs, strict=False)
        best = max([head.decode_all(run, y)[1].max() for head, y in heads] or [outputs[0].max()])
    if want is None or not np.isfinite(want).all():
        return "loads"

    readings = [want, np.exp(want - want.max()) / np.exp(want - want.max()).sum()]
    if want.ndim == 3:
        readings += [table[..., 4:5] * table[..., 5:] for table in (want, want.swapaxes(1, 2))]
    assert any(np.isclose(scores, best, rtol=1e-3).any() for scores in readings), f"no score is {best}"
    return "agrees"


def _before_choosing(path, x, is_detector):
    """ONNX Runtime's output, or the scores that a built-in NMS chooses from. None if it refuses the model."""
    model = onnx.load(path)
    chosen_from = [node.input[0] for node in model.graph.node if node.op_type in ("ReduceMax", "ArgMax")]
    if chosen_from and is_detector:
        model.graph.output[0].name = chosen_from[0]
    onnxruntime.set_default_logger_severity(4)
    try:
        with contextlib.redirect_stdout(None):
            return graphs.run_in_onnxruntime(graphs.saved(model, path), x)
    except Exception:  # it has many classes of error
        return None


def fuzz(seconds, first_seed=0):
    """Try one seed after another. A fault names its seed, which makes the same model again."""
    logging.disable(logging.WARNING)
    outcomes = Counter()
    end = time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as folder:
        while time.monotonic() < end:
            seed = first_seed + outcomes.total()
            rng = np.random.default_rng(seed)
            data = mutated(_pick(rng, list(SEEDS.values()))(), rng)
            try:
                outcomes[try_importing(data, Path(folder, "model.onnx"))] += 1
            except Exception as error:
                outcomes["fails"] += 1
                sys.stderr.write(f"Seed {seed}: {error!r}\n")
    sys.stdout.write(f"{outcomes}\n")
    return outcomes["fails"]


if __name__ == "__main__":
    sys.exit(fuzz(*map(int, sys.argv[1:])) > 0)
