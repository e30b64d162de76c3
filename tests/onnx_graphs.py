"""Small ONNX models with random weights, in the forms of today's detectors and classifiers."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

HEIGHT, WIDTH = 32, 48
CLASSES = 3
NAMES = ["cat", "dog", "sea lion"]
STRIDES = (4, 8)
ANCHORS = {4: [(5, 7), (9, 6.5)], 8: [(12, 20), (30, 14)]}
LICENSE = "AGPL-3.0 License (https://example.com/license)"


class Sketch:
    """A graph in the making. `sketch.Add(a, b)` adds a node, whose operands are names or constants."""

    def __init__(self):
        self.nodes = []
        self.constants = []
        self.rng = np.random.default_rng(0)

    def __getattr__(self, operator):
        def add(*operands, count=1, **attributes):
            inputs = [self.named(operand) for operand in operands]
            outputs = [f"t{len(self.nodes)}.{number}" for number in range(count)]
            self.nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
            return outputs if count > 1 else outputs[0]

        return add

    def named(self, operand):
        if isinstance(operand, str):
            return operand
        values = np.asarray(operand)
        values = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(values, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def linear(self, x, channels, filters, size=1, stride=1, group=1, gain=1.5):
        shape = (filters, channels // group, size, size)
        kernel = self.rng.normal(0, gain / np.sqrt(np.prod(shape[1:])), shape)
        bias = self.rng.normal(0, 0.3, filters)
        return self.Conv(x, kernel, bias, strides=[stride] * 2, pads=[size // 2] * 4, group=group)

    def swish(self, x, *arguments, **options):
        z = self.linear(x, *arguments, **options)
        return self.Mul(z, self.Sigmoid(z))

    def model(self, *outputs, sides=(1, 3, HEIGHT, WIDTH), **metadata):
        image = helper.make_tensor_value_info("image", TensorProto.FLOAT, sides)
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "sketch", [image], results, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        helper.set_model_props(model, metadata)
        return model


def attention(g, x):
    """Two heads, whose queries, keys and values are dealt out from one convolution of 16 channels."""
    dealt = g.Reshape(g.linear(x, 16, 32), [0, 2, 16, -1])
    queries, keys, values = g.Split(dealt, [4, 4, 8], axis=2, count=3)
    shares = g.Softmax(g.Mul(g.MatMul(g.Transpose(queries, perm=[0, 1, 3, 2]), keys), 0.7), axis=-1)
    mixed = g.Reshape(g.MatMul(values, g.Transpose(shares, perm=[0, 1, 3, 2])), g.Shape(x))
    positions = g.linear(g.Reshape(values, g.Shape(x)), 16, 16, 3, group=16)
    return g.Add(x, g.Add(mixed, positions))


def features(g, focus=False):
    """A map of 16 channels for each stride."""
    if focus:
        corners = ((0, 0), (1, 0), (0, 1), (1, 1))
        blocks = g.Concat(
            *(g.Slice("image", corner, [999, 999], [2, 3], [2, 2]) for corner in corners), axis=1
        )
        x = g.swish(blocks, 12, 8, 3, gain=1 / 100)
    else:
        x = g.swish("image", 3, 8, 3, 2)
    left, right = g.Split(g.swish(x, 8, 16, 3, 2), axis=1, count=2)
    fine = g.swish(g.Concat(left, right, g.Add(right, g.swish(right, 8, 8, 3)), axis=1), 24, 16)
    coarse = g.swish(fine, 16, 16, 3, 2)
    pooled = g.MaxPool(coarse, kernel_shape=[3, 3], pads=[1] * 4)
    coarse = attention(g, g.swish(g.Concat(coarse, pooled, axis=1), 32, 16))
    repeating = {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
    larger = g.Resize(coarse, "", [1.0, 1, 2, 2], **repeating)
    return g.swish(g.Concat(larger, fine, axis=1), 32, 16), coarse


def cells(stride):
    """The column and the row of each cell, as (rows, columns, 2)."""
    return np.stack(np.meshgrid(np.arange(WIDTH // stride), np.arange(HEIGHT // stride)), -1).astype(float)


def anchored(g, power=2.0, in_place=False):
    """As YOLOv5: (batch, predictions, 5 + classes)."""
    tables = []
    for x, stride in zip(features(g), STRIDES, strict=True):
        shape = [0, 2, 5 + CLASSES, HEIGHT // stride, WIDTH // stride]
        y = g.Sigmoid(g.Transpose(g.Reshape(g.linear(x, 16, 2 * (5 + CLASSES)), shape), perm=[0, 1, 3, 4, 2]))
        xy, wh, rest = g.Split(y, [2, 2, 1 + CLASSES], axis=4, count=3)
        centre = g.Mul(g.Add(g.Mul(xy, 2.0), cells(stride) - 0.5), float(stride))
        size = g.Mul(g.Pow(g.Mul(wh, 2.0), power), np.array(ANCHORS[stride], float)[:, None, None])
        if in_place:  # as PyTorch exports an assignment to a slice
            places = np.moveaxis(np.indices((1, 2, *shape[3:], 4)), 0, -1)
            y = g.ScatterND(y, places, g.Concat(centre, size, axis=4))
        else:
            y = g.Concat(centre, size, rest, axis=4)
        tables.append(g.Reshape(y, [0, -1, 5 + CLASSES]))
    return g.Concat(*tables, axis=1)


def anchor_free(g, bins=4, corners=False, classes=CLASSES, extra=0):
    """As YOLOv8, 11 and 26: (batch, 4 + classes, predictions), and `extra` values that a pose head has."""
    maps = features(g)

    def branch(filters):
        return g.Concat(*(g.Reshape(g.linear(x, 16, filters), [0, filters, -1]) for x in maps), axis=2)

    distances = branch(4 * bins)
    if bins > 1:
        shares = g.Softmax(g.Transpose(g.Reshape(distances, [0, 4, bins, -1]), perm=[0, 2, 1, 3]), axis=1)
        distances = g.Reshape(g.Conv(shares, np.arange(float(bins)).reshape(1, -1, 1, 1)), [0, 4, -1])
    middles = np.vstack([cells(stride).reshape(-1, 2) + 0.5 for stride in STRIDES]).T
    strides = np.hstack([np.full(cells(stride).size // 2, float(stride)) for stride in STRIDES])
    before, after = g.Split(distances, axis=1, count=2)
    low, high = g.Sub(middles, before), g.Add(middles, after)
    box = (low, high) if corners else (g.Div(g.Add(low, high), 2.0), g.Sub(high, low))
    parts = [g.Mul(g.Concat(*box, axis=1), strides), g.Sigmoid(branch(classes))]
    return g.Concat(*parts, *([branch(extra)] if extra else []), axis=1)


def yolox(g):
    """As YOLOX, which leaves the grid to its caller: (batch, predictions, 5 + classes)."""
    tables = []
    for x in features(g, focus=True):
        parts = g.linear(x, 16, 4), g.Sigmoid(g.linear(x, 16, 1)), g.Sigmoid(g.linear(x, 16, CLASSES))
        tables.append(g.Reshape(g.Concat(*parts, axis=1), [0, 5 + CLASSES, -1]))
    return g.Transpose(g.Concat(*tables, axis=2), perm=[0, 2, 1])


def best_boxes(g, overlap=None, agnostic=False):
    """Rows of corners, a score and a class: what NMS leaves, or without an `overlap` the 20 best."""
    table = g.Gather(g.Transpose(anchor_free(g, corners=True), perm=[0, 2, 1]), 0)
    boxes, scores, nothing = g.Split(table, [4, CLASSES, 0], axis=1, count=3)
    best, classes = g.ReduceMax(scores, axes=[1]), g.Cast(g.ArgMax(scores, axis=1), to=TensorProto.FLOAT)
    if overlap is None:
        _, rows = g.TopK(g.Reshape(best, [-1]), [20], count=2)
    else:
        apart = boxes if agnostic else g.Add(boxes, g.Mul(classes, g.ReduceMax([1000.0, 500.0])))
        kept = g.NonMaxSuppression(
            g.Unsqueeze(apart, [0]), g.Reshape(best, [1, 1, -1]), [999], [overlap], [0.25]
        )
        rows = g.Gather(kept, 2, axis=1)
    return g.Gather(g.Concat(boxes, best, classes, nothing, axis=1), rows)


def classifier(g, softmax=True):
    _, x = features(g)
    terms = [g.rng.uniform(0.5, 1.5, 16) for _ in range(4)]
    x = g.Relu(g.BatchNormalization(g.linear(x, 16, 16), *terms, epsilon=0.1))
    x = g.Mul(x, g.Sigmoid(g.linear(g.GlobalAveragePool(x), 16, 16)))
    pooled = g.Flatten(g.GlobalAveragePool(x))
    logits = g.Gemm(pooled, g.rng.normal(0, 1, (CLASSES, 16)), g.rng.normal(0, 1, CLASSES), transB=1)
    return g.Softmax(logits, axis=1) if softmax else logits


def sketched(family, *, sides=(1, 3, HEIGHT, WIDTH), metadata=None, **options):
    """A whole model. By default it has metadata as Ultralytics writes it."""
    if metadata is None:
        task = "classify" if family is classifier else "detect"
        metadata = {"task": task, "names": str(dict(enumerate(NAMES))), "license": LICENSE}
    g = Sketch()
    return g.model(family(g, **options), sides=sides, **metadata)


def saved(model, path="model.onnx", **options):
    onnx.save(model, str(path), **options)
    return str(path)


def run_in_onnxruntime(path, x):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(path), options)
    return session.run(None, {session.get_inputs()[0].name: x})[0]
