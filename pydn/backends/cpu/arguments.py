"""What each kernel is given. Every field is one 8-byte word in memory: an int, a float or a `Pointer`."""

from typing import Annotated, Any, NamedTuple, TypeAlias

from pydn.backends.cpu.layout import View
from pydn.backends.geometry import Window
from pydn.backends.reference import Update

Pointer: TypeAlias = Annotated[Any, "float32"]
"""To float32 values. The planner gives an array, a `Slot` or None, and a kernel sees an address."""

Words: TypeAlias = Annotated[Any, "int64"]


class Tensor(NamedTuple):
    data: Pointer
    rows: int
    height: int
    width: int
    channels: int
    stride: int  # from one pixel to the next: more than `channels` in a view of a wider tensor

    @classmethod
    def of(cls, view: View) -> "Tensor":
        (rows, height, width, channels), stride = view.shape, view.pixel_stride
        assert stride is not None, "kernels need evenly spaced pixels"
        return cls(view.data, rows, height, width, channels, stride)

    @property
    def pixels(self) -> int:
        return self.rows * self.height * self.width


NO_TENSOR = Tensor(None, 0, 0, 0, 0, 0)


PIECEWISE, LOGISTIC, TANH, SWISH, MISH = range(5)


class KernelActivation(NamedTuple):
    kind: int
    slope: float = 1.0  # a piecewise one is min(max(x, slope·x), ceiling)
    ceiling: float = float("inf")


ACTIVATIONS = {
    "linear": KernelActivation(PIECEWISE),
    "relu": KernelActivation(PIECEWISE, 0.0),
    "relu6": KernelActivation(PIECEWISE, 0.0, 6.0),
    "leaky": KernelActivation(PIECEWISE, 0.1),
    "revleaky": KernelActivation(PIECEWISE, 0.1),
    "relie": KernelActivation(PIECEWISE, 0.01),
    "logistic": KernelActivation(LOGISTIC),
    "tanh": KernelActivation(TANH),
    "swish": KernelActivation(SWISH),
    "mish": KernelActivation(MISH),
}


class Epilogue(NamedTuple):
    """What becomes of a convolution's sums: y = activation(sums), or after(that + residual)."""

    y: Tensor
    activation: KernelActivation = ACTIVATIONS["linear"]
    residual: Tensor = NO_TENSOR
    after: KernelActivation = ACTIVATIONS["linear"]
    pooled: int = False  # y gets the maximum of each 2x2 block
    line_spacing: int = 1  # the results may be spread out over y, as one phase of a strided gradient is
    column_spacing: int = 1

    @property
    def is_spaced(self) -> bool:
        return max(self.line_spacing, self.column_spacing) > 1


class Packed(NamedTuple):
    """Weights in the order that a tile reads them: [group][panel][chunk][tap][channel in chunk][PANEL]."""

    weights: Pointer
    bias: Pointer  # [group][panel][PANEL]
    groups: int
    filters: int  # in each group
    panels: int  # in each group
    channels: int  # that each filter reads
    chunk: int  # channels that are multiplied in one go, so that their weights stay in the L1 cache
    taps: int


class Packing(NamedTuple):
    source: Pointer
    filter_step: int
    channel_step: int
    y_step: int
    x_step: int
    height: int  # of a filter
    width: int
    scale: Pointer
    packed: Packed


class ConvolutionJob(NamedTuple):
    """An item is one block of the output, for one part of the panels."""

    x: Tensor
    window: Window
    packed: Packed
    grid: Tensor  # the shape of the sums; it has no data
    epilogue: Epilogue
    block: int  # pixels, lines or tiles, according to the kernel
    parts: int
    tile: int = 0  # the address of a function to use in place of `multiply`


class Chain(NamedTuple):
    table: Words  # for each link: its kernel and its arguments
    links: int


class Narrowing(NamedTuple):
    """A tensor, and the same in words that each hold the signs of 32 of its channels."""

    x: Tensor
    words: Tensor


class Xnor(NamedTuple):
    """A convolution whose input and packed weights are words of signs."""

    convolution: ConvolutionJob
    scale: Pointer  # [panel][PANEL]: what each differing bit adds
    has_border: int
    border: Pointer  # [panel][tap][PANEL]: what each tap adds when it lies outside the image


class Rounding(NamedTuple):
    """What undoes the rounding of weights to bytes. Each is [panel][point][PANEL], for 1 or 16 points."""

    scales: Pointer  # a weight is its byte times this
    totals: Pointer  # the sum of a filter's weights
    starts: Pointer  # int32: what cancels the MIDDLE in each input


class Int8(NamedTuple):
    """A convolution whose packed weights are bytes, four channels to a slot."""

    convolution: ConvolutionJob
    rounding: Rounding


class Pooling(NamedTuple):
    x: Tensor
    window: Window
    y: Tensor
    lines: int  # in each item


class Elementwise(NamedTuple):
    """y = activation(a), activation(a + b) or activation(a·b). A smaller input is stretched to y's size."""

    a: Tensor
    b: Tensor
    multiplies: int
    activation: KernelActivation
    y: Tensor
    lines: int  # in each item


class Blending(NamedTuple):
    """y = a·σ(x) + b·x + c."""

    x: Tensor
    terms: Pointer  # [a, b, c][channel]
    y: Tensor
    lines: int  # in each item


class Softmax(NamedTuple):
    x: Tensor
    pixels: int  # in each item


class Transposition(NamedTuple):
    """A copy between a tensor and the same values as darknet's planes: [row][channel][pixel]."""

    tensor: Tensor
    planes: Pointer
    to_planes: int
    pixels: int  # in each item


class Sources(NamedTuple):
    """Along one axis, the two inputs that each output lies between."""

    before: Words
    after: Words
    weight: Pointer  # of the latter
    outputs: int


class Interpolation(NamedTuple):
    address: int  # of the first line's first byte
    line_step: int
    span: int  # bytes in a line
    rows: Sources  # lines
    columns: Sources  # bytes, for each value of an output line
    target: Pointer


class Loop(NamedTuple):
    """What the loops over time of an LSTM and a GRU share."""

    gates: Pointer  # [step][stream][gate][unit]
    h: Pointer  # [step][stream][unit], with the first state before the steps
    dy: Pointer  # [step][stream][unit], on the way back
    steps: int
    streams: int
    units: int
    block: int  # streams in each item
    tile: int  # the address of `multiply_pairs` in bfloat16, and else 0


class LstmLoop(NamedTuple):
    loop: Loop  # its gates are f, i, g and o
    c: Pointer  # like h
    packed: Packed


class GruLoop(NamedTuple):
    loop: Loop  # its gates are z, r and h̃
    reset: Pointer  # r·h, as [step][stream][unit]
    for_gates: Packed
    for_candidate: Packed
    tanh: int


class Descending(NamedTuple):
    value: Pointer
    gradient: Pointer
    m: Pointer
    v: Pointer
    step: Update
    size: int
    run: int  # values in each item


COUNTER_SPACING = 8  # words: threads that count do not share a cache line


class ProgramRun(NamedTuple):
    table: Words  # for each step: its kernel, its arguments and its number of items
    steps: int
    counters: Words  # for each step: the items finished, then those claimed of each thread's share
    threads: int
    scratches: Pointer  # [thread][scratch]
    scratch: int
    mailboxes: Words  # [thread][COUNTER_SPACING]
    yield_core: int  # the address of the system's function that lets another thread run


FREE, BUSY = 0, 1
"""A mailbox is FREE, or holds the address of a `ProgramRun`, plus BUSY once its helper has joined that."""


class Helper(NamedTuple):
    mailbox: Words
    yield_core: int


class WeightGradient(NamedTuple):
    """An item is one share of the pixels, for one part of the weights."""

    x: Tensor
    dy: Tensor
    window: Window
    sums: Pointer  # [share][group][panel][tap][channel][PANEL], zeros at first
    groups: int
    block: int  # lines or tiles that are multiplied in one go
    shares: int
    parts: int
    tile: int = 0  # the address of the function that multiplies pairs, if that is wanted


class Unpacking(NamedTuple):
    """A copy of a `WeightGradient`'s sums into darknet's order."""

    packed: Packed  # one share, with a single chunk
    shares: int
    target: Pointer


class PoolingGradient(NamedTuple):
    x: Tensor
    window: Window
    y: Tensor
    dy: Tensor
    dx: Tensor  # contiguous


class Terms(NamedTuple):
    mean: Pointer
    gain: Pointer
    scale: Pointer
    bias: Pointer


class Normalization(NamedTuple):
    """y = activation(scale·standard + bias), with standard = (x − mean)·gain. An item is a run of pixels."""

    x: Tensor
    dy: Tensor
    out: Tensor
    activation: KernelActivation
    given: Terms
    results: Pointer  # [2][channels]
    channels: int
    fold: int  # pixels that the tensors, which are one line long, take as one
    terms: Pointer  # [mean, gain, scale, bias, offset, tilt][pitch]
    sums: Pointer  # [item][2][pitch]
    pitch: int  # the tensors' channels, rounded up to whole cache lines
    pixels: int  # in each item
    items: int
