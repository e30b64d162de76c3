"""The gated recurrent unit."""

from collections.abc import Sequence

from pydn.backends.geometry import Array, Shape, flatten
from pydn.formats.dialect import Layout
from pydn.formats.keys import flag
from pydn.layers.base import Layer
from pydn.layers.context import Pass, State
from pydn.layers.projections import Projection
from pydn.layers.recurrent.banks import Bank
from pydn.layers.recurrent.base import OverVectors, Recurred, Recurrent, StepResult


class Gru(Recurrent, OverVectors):
    """z, r = σ(Wh + Ux); h̃ = σ(W(r·h) + Ux); y = h ← z·h + (1 − z)·h̃."""

    sections = ("gru",)

    tanh: bool = flag(False, "h̃ uses tanh, as in the paper.", fork="pjreddie")

    def build(self, inputs: Sequence[Shape], earlier: Sequence[Layer]) -> None:
        (state,) = self.state_shapes(inputs[0])
        self.driving = [self.project(inputs[0], self.output, "linear") for _ in "zrh"]
        self.recurring = [self.project(state, self.output, "linear") for _ in "zrh"]
        self.inner = [self.recurring[:2], self.recurring[2:]]
        self.declare_parameters()

    def projections(self, layout: Layout) -> list[Projection]:
        return self.recurring + self.driving if layout.gru_state_first else self.driving + self.recurring

    def state_shapes(self, shape: Shape) -> list[Shape]:
        return [self.output_shape(shape)]

    def step(self, run: Pass, banks: Sequence[Bank], drives: Sequence[Array], state: State) -> StepResult:
        (old_h,) = state
        (wz, wr), gates_backward = banks[0].forward(old_h)
        z, z_backward = run.activate("logistic", wz + drives[0])
        r, r_backward = run.activate("logistic", wr + drives[1])
        (wh,), wh_backward = banks[1].forward(r * old_h)
        candidate, candidate_backward = run.activate("tanh" if self.tanh else "logistic", wh + drives[2])
        h = z * old_h + (1 - z) * candidate

        def backprop(dy: Array, d_state: State) -> tuple[list[Array], State]:
            dh = dy + d_state[0]
            d_candidate = candidate_backward(dh * (1 - z))
            d_reset_h = wh_backward([d_candidate])
            d_z, d_r = z_backward(dh * (old_h - candidate)), r_backward(d_reset_h * old_h)
            return [d_z, d_r, d_candidate], (dh * z + d_reset_h * r + gates_backward([d_z, d_r]),)

        return h, (h,), backprop

    def recur(self, run: Pass, banks: Sequence[Bank], drives: Sequence[Array], state: State) -> Recurred:
        if not (matrices := self.for_whole_loop(run, banks)):
            return super().recur(run, banks, drives, state)
        (gates, candidate), h = matrices, flatten(state[0])
        sums = flatten(gates.joined(drives))
        if not (whole := run.backend.gru(sums, gates.affine, candidate.affine, h, self.tanh)):
            return super().recur(run, banks, drives, state)
        streams = len(h)

        def backward(d_outputs: Array) -> Sequence[Array]:
            d_sums = whole.backward(flatten(d_outputs))
            gates.note_use(whole.h[:-streams], d_sums[:, : -self.output])
            candidate.note_use(whole.reset, d_sums[:, -self.output :])
            return gates.parts(d_sums[:, None, None])

        outputs = whole.h[streams:, None, None]
        return outputs, (outputs[-streams:].copy(),), backward
