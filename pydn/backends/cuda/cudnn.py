"""Convolution and its two gradients on cuDNN, through NVIDIA's Python front end."""

import weakref
from enum import Enum
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from pydn.backends.cuda.cards import Card
from pydn.backends.cuda.installation import brief, load_library
from pydn.backends.cuda.launcher import CudaLaunch
from pydn.backends.cuda.memory import Scratch
from pydn.backends.geometry import Array, Window
from pydn.errors import PydnError

ALIGNMENT = 16
"""Bytes. cuDNN takes each tensor's address to be a multiple of this."""

_OLDEST_CARD = (7, 5)  # Turing: current releases of cuDNN have dropped those before it
_MOST_WORKSPACE = 1 << 28  # bytes

Dimensions = tuple[int, int, int, int]


class Operation(Enum):
    """cuDNN's name for each product. Its operands are in the comment, and then its result."""

    FORWARD = "conv_fprop"  # x and the weights, y
    INPUT_GRADIENT = "conv_dgrad"  # dy and the weights, dx
    WEIGHT_GRADIENT = "conv_wgrad"  # x and dy, the weights' gradient


class Problem(NamedTuple):
    """All that a plan depends on. Tensors and weights are dense, channels-last and float32."""

    operation: Operation
    shapes: tuple[Dimensions, Dimensions, Dimensions]
    window: Window
    tf32: bool


class Plan(NamedTuple):
    graph: Any
    tensors: list[Any]  # the graph's names for the operands and the result
    workspace: int  # bytes


class Cudnn:
    """cuDNN on the current card. If it cannot be used there, making one is an error that says why."""

    def __init__(self, cupy: ModuleType, card: Card) -> None:
        if card.capability < _OLDEST_CARD:
            raise PydnError("it does not support a card this old")
        try:
            load_library("cudart")  # the front end looks for it among the libraries that are loaded
            import cudnn

            self._handle = cudnn.create_handle()
        except (ImportError, OSError, RuntimeError) as error:
            fix = "pydn's cuda12 and cuda13 extras bring it."
            raise PydnError(f"it cannot be loaded ({brief(error)})", fix=fix) from error
        weakref.finalize(self, cudnn.destroy_handle, self._handle).atexit = False
        self.version: str = cudnn.backend_version_string()
        self._cudnn = cudnn
        self._current_stream = cupy.cuda.get_current_stream
        self._plans: dict[Problem, Plan | None] = {}

    def plan(self, problem: Problem) -> Plan | None:
        """cuDNN's first choice of a kernel for the problem, or None if it has none."""
        if problem not in self._plans:
            try:
                self._plans[problem] = self._new_plan(problem)
            except self._cudnn.cudnnGraphNotSupportedError:
                self._plans[problem] = None
        return self._plans[problem]

    def launch(self, plan: Plan, arrays: tuple[Array, Array, Array], room: Scratch) -> CudaLaunch:
        """The plan, bound to its operands and its result."""
        workspace = room.take((max(plan.workspace, 1),), np.uint8)
        addresses = {tensor: array.data.ptr for tensor, array in zip(plan.tensors, arrays, strict=True)}

        def launch(alive: object = arrays) -> None:
            self._cudnn.set_stream(self._handle, self._current_stream().ptr)
            plan.graph.execute(addresses, workspace.data.ptr, self._handle)

        return launch

    def _new_plan(self, problem: Problem) -> Plan:
        cudnn = self._cudnn
        float32 = cudnn.data_type.FLOAT
        graph = cudnn.pygraph(io_data_type=float32, compute_data_type=float32, handle=self._handle)
        *operand_shapes, result_shape = problem.shapes
        operands = [graph.tensor(*_layout(shape)) for shape in operand_shapes]
        result = getattr(graph, problem.operation.value)(
            *operands,
            pre_padding=[axis.before for axis in problem.window],
            post_padding=[axis.after for axis in problem.window],
            stride=[axis.stride for axis in problem.window],
            dilation=[axis.dilation for axis in problem.window],
        )
        dimensions, strides = _layout(result_shape)
        result.set_output(True).set_dim(dimensions).set_stride(strides).set_data_type(float32)

        graph.validate()
        graph.build_operation_graph()
        graph.create_execution_plans([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])
        self._rule_out_kernels(graph, problem.tf32)
        graph.check_support()
        graph.build_plans()
        return Plan(graph, [*operands, result], graph.get_workspace_size())

    def _rule_out_kernels(self, graph: Any, tf32: bool) -> None:
        """A run must repeat bit for bit, round no more than was asked, and wait for no compiler."""
        note = self._cudnn.numerical_note
        unwanted = [note.NONDETERMINISTIC, note.DOWN_CONVERT_INPUTS, note.REDUCED_PRECISION_REDUCTION]
        if not tf32:
            unwanted.append(note.TENSOR_CORE)
        graph.deselect_numeric_notes(unwanted)
        graph.deselect_behavior_notes([self._cudnn.behavior_note.RUNTIME_COMPILATION])
        graph.deselect_workspace_greater_than(_MOST_WORKSPACE)


def _layout(shape: Dimensions) -> tuple[list[int], list[int]]:
    """A dense channels-last tensor as cuDNN wants it described: its sizes and strides, channels first."""
    rows, height, width, channels = shape
    return [rows, channels, height, width], [height * width * channels, 1, width * channels, channels]
