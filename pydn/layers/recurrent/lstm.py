"""Long short-term memory, over vectors or maps."""

import math
from collections.abc import Callable, Sequence
from typing import ClassVar

from pydn.backends.geometry import Array, Shape, flatten
from pydn.formats.dialect import Layout
from pydn.formats.keys import flag, real
from pydn.layers.base import Layer, activation_key
from pydn.layers.context import Pass, State
from pydn.layers.projections import Backward, Projection
from pydn.layers.recurrent.banks import Bank
from pydn.layers.recurrent.base import Medium, OverMaps, OverVectors, Recurred, Recurrent, StepResult

GATES = "figo"

Gates = tuple[Sequence[Array], Callable[[Sequence[Array]], tuple[Sequence[Array], Array]]]
"""The gates' sums, and the way from their gradients to those of the drives and of the old h."""


class LstmRecurrence(Recurrent, Medium):
    """f, i, o = σ(Wh + Ux + Vc); g = tanh(Wh + Ux); c ← f·c + i·g; h = o·tanh c. V is the peephole."""

    activation = "linear"  # of each of W, U and V
    lstm_activation = "tanh"
    peephole = False

    def build(self, inputs: Sequence[Shape], earlier: Sequence[Layer]) -> None:
        state = self.inner_shape(inputs[0], self.output)
        self.driving = [self.project(inputs[0], self.output, self.activation) for _ in GATES]
        self.recurring = [self.project(state, self.output, self.activation) for _ in GATES]
        self.peeping = {
            gate: self.project(state, self.output, self.activation) for gate in "fio" if self.peephole
        }
        self.inner = [self.recurring]
        self.declare_parameters()

    def state_shapes(self, shape: Shape) -> list[Shape]:
        return [self.inner_shape(shape, self.output)] * 2

    def cell_limit(self, run: Pass) -> float:
        return math.inf

    def gate_inputs(self, run: Pass, banks: Sequence[Bank], drives: Sequence[Array], h: Array) -> Gates:
        """Wh + Ux for each gate."""
        recurrences, backward = banks[0].forward(h)
        sums = [u + w for u, w in zip(drives, recurrences, strict=True)]
        return sums, lambda d_gates: (d_gates, backward(d_gates))

    def step(self, run: Pass, banks: Sequence[Bank], drives: Sequence[Array], state: State) -> StepResult:
        old_h, old_c = state
        sums, sums_backprop = self.gate_inputs(run, banks, drives, old_h)
        f, f_backward, f_peep = self._gate(run, "f", sums[0], old_c)
        i, i_backward, i_peep = self._gate(run, "i", sums[1], old_c)
        g, g_backward = run.activate(self.lstm_activation, sums[2])
        c = f * old_c + i * g
        o, o_backward, o_peep = self._gate(run, "o", sums[3], c)
        squashed, squash_backward = run.activate(self.lstm_activation, c)
        h, limit = o * squashed, self.cell_limit(run)
        is_limited = limit < math.inf

        def backprop(dy: Array, d_state: State) -> tuple[Sequence[Array], State]:
            dh = dy + d_state[0]
            d_o = o_backward(dh * squashed)
            carried = d_state[1] * (abs(c) < limit) if is_limited else d_state[1]
            dc = carried + squash_backward(dh * o) + o_peep(d_o)
            d_f, d_i, d_g = f_backward(dc * old_c), i_backward(dc * g), g_backward(dc * i)
            d_drives, d_old_h = sums_backprop([d_f, d_i, d_g, d_o])
            return d_drives, (d_old_h, dc * f + f_peep(d_f) + i_peep(d_i))

        return h, (h, c.clip(-limit, limit) if is_limited else c), backprop

    def _gate(self, run: Pass, name: str, z: Array, c: Array) -> tuple[Array, Backward, Backward]:
        """A gate, the backward pass to its sum, and the one from there to the cell."""
        if name not in self.peeping:
            return *run.activate("logistic", z), lambda dz: 0
        peep, peep_backward = self.peeping[name].forward(run, c)
        return *run.activate("logistic", z + peep), peep_backward


class Lstm(LstmRecurrence, OverVectors):
    """f, i, o = σ(Wh + Ux); g = tanh(Wh + Ux); c ← f·c + i·g; y = h = o·tanh c."""

    sections = ("lstm",)

    def recur(self, run: Pass, banks: Sequence[Bank], drives: Sequence[Array], state: State) -> Recurred:
        if not (matrices := self.for_whole_loop(run, banks)):
            return super().recur(run, banks, drives, state)
        (bank,), (h, c) = matrices, map(flatten, state)
        if not (whole := run.backend.lstm(flatten(bank.joined(drives)), bank.affine, h, c)):
            return super().recur(run, banks, drives, state)
        streams = len(h)

        def backward(d_outputs: Array) -> Sequence[Array]:
            d_sums = whole.backward(flatten(d_outputs))
            bank.note_use(whole.h[:-streams], d_sums)
            return bank.parts(d_sums[:, None, None])

        outputs = whole.h[streams:, None, None]
        return outputs, (outputs[-streams:].copy(), whole.c[:, None, None]), backward

    def projections(self, layout: Layout) -> list[Projection]:
        sides = self.recurring, self.driving
        return [side[GATES.index(gate)] for side in sides for gate in layout.lstm_gates]


class ConvLstm(LstmRecurrence, OverMaps):
    """[lstm] with convolutions."""

    sections = ("conv_lstm",)
    fork = "alexeyab"

    activation: str = activation_key("linear")
    lstm_activation: str = activation_key("tanh", "In place of both tanh.")
    peephole: bool = flag(False, "f and i also see the old cell, and o the new one.")
    bottleneck: bool = flag(False, "Each gate is U(lstm_activation(W[h; x])), with one W for all.")
    state_constrain: float | None = real(
        None, "Clamp the cell to ± this, if not 32·time_steps; 0 for no limit.", least=0
    )

    refused: ClassVar = ("shortcut",)
    ignored: ClassVar = {"time_normalizer": "pydn uses the exact gradient through time"}

    expanding: Sequence[Projection] = ()

    def build(self, inputs: Sequence[Shape], earlier: Sequence[Layer]) -> None:
        super().build(inputs, earlier)
        if self.bottleneck:
            if inputs[0].channels != self.output:
                cause = f"with bottleneck, output must equal the {inputs[0].channels} input channels"
                raise self.section.error(cause, key="output")
            # U now comes after W, so the raw input is the step's one drive.
            self.expanding, self.driving = self.driving, []
            joined = inputs[0].with_channels(2 * self.output)
            self.recurring = [self.project(joined, self.output, self.activation)]
            self.inner = [self.recurring, self.expanding]
            self.declare_parameters()

    def projections(self, layout: Layout) -> list[Projection]:
        return [*self.peeping.values(), *self.recurring, *self.driving, *self.expanding]

    def cell_limit(self, run: Pass) -> float:
        limit = 32 * run.trained_time_steps if self.state_constrain is None else self.state_constrain
        return limit or math.inf

    def gate_inputs(self, run: Pass, banks: Sequence[Bank], drives: Sequence[Array], h: Array) -> Gates:
        if not self.bottleneck:
            return super().gate_inputs(run, banks, drives, h)
        (z,), narrow_backward = banks[0].forward(run.xp.concatenate([h, drives[0]], -1))
        neck, neck_backward = run.activate(self.lstm_activation, z)
        sums, expand_backward = banks[1].forward(neck)

        def backprop(d_gates: Sequence[Array]) -> tuple[Sequence[Array], Array]:
            dh, dx = run.xp.split(narrow_backward([neck_backward(expand_backward(d_gates))]), 2, -1)
            return [dx], dh

        return sums, backprop
