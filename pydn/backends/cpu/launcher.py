"""From the steps of an inference plan to launches of kernels."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from pydn.backends import ops
from pydn.backends.cpu import attention, bfloat16, convolution, int8, winograd_lines, xnor
from pydn.backends.cpu.arguments import ACTIVATIONS, NO_TENSOR, Epilogue, Packed, Tensor
from pydn.backends.cpu.elementwise import blend, elementwise, max_pool
from pydn.backends.cpu.folding import folded
from pydn.backends.cpu.layout import View
from pydn.backends.cpu.library import load_kernels
from pydn.backends.cpu.program import Launch, run
from pydn.backends.cpu.target import HAS_BFLOAT16
from pydn.backends.precision import Precision
from pydn.backends.reference import Step

PendingPacks = dict[ops.Filters, tuple[Packed, Launch]]


class Launcher:
    """A maker of launches. It keeps packed weights while their `Filters` live, so that plans share them."""

    def __init__(self, threads: int, precision: Precision) -> None:
        self._threads, self._precision = threads, precision
        # In int8 too, for the layers that bytes do not suit.
        self._pairs = precision is Precision.BFLOAT16 or (precision is Precision.INT8 and HAS_BFLOAT16)
        self._rounded: WeakKeyDictionary[ops.Filters, int8.Rounded] = WeakKeyDictionary()
        self._packed: WeakKeyDictionary[ops.Filters, Packed] = WeakKeyDictionary()

    def launches(self, steps: Sequence[Step]) -> list[tuple[Step, list[Launch]]]:
        """A step that has no kernel gets none."""
        packing: PendingPacks = {}
        launches = [(step, self._for_step(folded(step), packing)) for step in steps]
        load_kernels({launch.kernel for _, some in launches for launch in some})
        if packing:
            run(self._threads, *(launch for _, launch in packing.values()))
            self._packed.update({filters: packed for filters, (packed, _) in packing.items()})
        return launches

    def _for_step(self, step: Step, packing: PendingPacks) -> list[Launch]:
        output, *inputs = map(View.of, (step.output, *step.inputs))
        y, (x, other, *_) = Tensor.of(output), [*map(Tensor.of, inputs), NO_TENSOR]
        match step.op:
            case ops.Convolve() as op if op.activation in ACTIVATIONS and op.after in ACTIVATIONS:
                epilogue = Epilogue(y, ACTIVATIONS[op.activation], other, ACTIVATIONS[op.after], op.pooled)
                return self._convolve(op, x, epilogue, packing)
            case ops.MaxPool(window):
                return max_pool(self._threads, window, inputs[0], output)
            case ops.Repeat():
                return [elementwise(x, y)]
            case ops.Activate(activation) | ops.Add(activation) if activation in ACTIVATIONS:
                return [elementwise(x, y, activation, other)]
            case ops.Multiply(activation) if activation in ACTIVATIONS and other.channels == y.channels:
                return [elementwise(x, y, activation, other, multiplies=True)]
            case ops.Attend() as op:
                queries, keys, values = step.inputs
                return attention.attend(op, queries, keys, values, step.output, self._threads)
            case ops.Blend(a, b, c):
                return [blend(x, np.stack([a, b, c]), y)]
        return []

    def _convolve(
        self, op: ops.Convolve, x: Tensor, epilogue: Epilogue, packing: PendingPacks
    ) -> list[Launch]:
        filters = op.filters
        if isinstance(op, ops.XnorConvolve):
            is_grouped = filters.weights.shape[1] < x.channels
            return [] if is_grouped else xnor.convolve(op, x, epilogue, self._threads)
        if self._precision is Precision.INT8 and int8.suits(filters, op.window, x.channels):
            if filters not in self._rounded:
                self._rounded[filters] = int8.pack(filters, op.window)
            return [int8.convolve(x, op.window, self._rounded[filters], epilogue, self._threads)]
        weights = View.of(filters.weights)
        planner = bfloat16 if self._pairs and bfloat16.suits(weights, op.window, x.channels) else convolution
        if planner is convolution and winograd_lines.suits(op, x, epilogue.y):
            own = replace(filters)  # a plan for a smaller input needs them packed the plain way
            packing[own] = winograd_lines.pack(own, op.window)
            return [winograd_lines.convolve(x, op.window, packing[own][0], epilogue, self._threads)]
        if filters not in self._packed and filters not in packing:
            packing[filters] = planner.pack(weights, op.window, x.channels, filters.scale, filters.bias)
        packed = self._packed.get(filters) or packing[filters][0]
        return [planner.convolve(x, op.window, packed, epilogue, self._threads)]
