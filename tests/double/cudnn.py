"""A stand-in for cuDNN's front end: see README.md. It computes with the reference backend."""

import ctypes
import math
from enum import Enum
from functools import partialmethod
from types import SimpleNamespace

import numpy as np
from cupy.cuda import get_current_stream
from cupy.machine import forbid_capture, machine
from cupy.queue import enqueue

from pydn.backends.geometry import Axis, Shape, Window
from pydn.backends.reference import Backend

data_type = Enum("data_type", "FLOAT")
heur_mode = Enum("heur_mode", "A FALLBACK")
behavior_note = Enum("behavior_note", "RUNTIME_COMPILATION")
numerical_note = Enum(
    "numerical_note", "DOWN_CONVERT_INPUTS NONDETERMINISTIC REDUCED_PRECISION_REDUCTION TENSOR_CORE"
)


class cudnnGraphNotSupportedError(Exception):  # noqa: N801
    pass


def backend_version_string():
    return "0 (the test double)"


def create_handle():
    if "cudnn" not in machine.libraries:
        raise RuntimeError("Unable to find symbol cudnnCreate")
    return SimpleNamespace(stream=0)


def destroy_handle(handle):
    handle.stream = None


def set_stream(handle, stream):
    handle.stream = stream


class Tensor:
    def __init__(self, dim=None, stride=None):
        self.dim, self.stride = dim, stride

    def set_dim(self, dim):
        self.dim = dim
        return self

    def set_stride(self, stride):
        self.stride = stride
        return self

    def set_output(self, value):
        return self

    set_data_type = set_output

    def at(self, address):
        """Its values, channels-last."""
        assert address % 16 == 0, "misaligned address"
        values = np.ctypeslib.as_array((ctypes.c_float * math.prod(self.dim)).from_address(address))
        planes = np.lib.stride_tricks.as_strided(values, self.dim, [4 * step for step in self.stride])
        return planes.transpose(0, 2, 3, 1)


class pygraph:  # noqa: N801
    """It has no kernel for a dilated filter, so that the tests also meet a refusal."""

    tensor = Tensor

    def __init__(self, *, io_data_type, compute_data_type, handle):
        forbid_capture("planning")

    def _operation(self, name, a, b, *, pre_padding, post_padding, stride, dilation):
        self._name, self._tensors = name, (a, b, Tensor())
        self._axes = list(zip(stride, pre_padding, post_padding, dilation, strict=True))
        return self._tensors[-1]

    conv_fprop = partialmethod(_operation, "conv_fprop")
    conv_dgrad = partialmethod(_operation, "conv_dgrad")
    conv_wgrad = partialmethod(_operation, "conv_wgrad")

    def _accept(self, *choices):
        pass

    validate = build_operation_graph = create_execution_plans = build_plans = _accept
    deselect_numeric_notes = deselect_behavior_notes = deselect_workspace_greater_than = _accept

    def check_support(self):
        if any(dilation > 1 for *_, dilation in self._axes):
            raise cudnnGraphNotSupportedError

    def get_workspace_size(self):
        return 0

    def execute(self, addresses, workspace, handle):
        assert handle.stream == get_current_stream().ptr
        machine.launches.append(self._name)
        a, b, result = (tensor.at(addresses[tensor]) for tensor in self._tensors)
        enqueue(lambda: np.copyto(result, self._product(a, b, result)))

    @np.errstate(all="ignore")
    def _product(self, a, b, result):
        filters = result if self._name == "conv_wgrad" else b
        window = Window(
            *(Axis(size, *axis) for size, axis in zip(filters.shape[1:3], self._axes, strict=True))
        )
        if self._name == "conv_fprop":
            return Backend().convolve(a, b.transpose(0, 3, 1, 2), window)
        if self._name == "conv_dgrad":
            return Backend().convolve_input_gradient(a, b.transpose(0, 3, 1, 2), window, Shape.of(result))
        groups = a.shape[-1] // result.shape[-1]
        return Backend().convolve_weight_gradient(a, b, window, groups).transpose(0, 2, 3, 1)
