"""The gated recurrent unit."""

from collections.abc import Sequence

from pydn.backends.geometry import Array, Shape, flatten
from pydn.backends.ops import Activate, Add, Blend, Multiply, Node
from pydn.backends.reference import Op
from pydn.formats.dialect import Layout
from pydn.formats.keys import flag
from pydn.layers.base import Layer
from pydn.layers.context import Carried, Lowering, Pass, State
from pydn.layers.projections import Projection
from pydn.layers.recurrent.banks import Bank
from pydn.layers.recurrent.base import LoweredStep, OverVectors, Recurred, Recurrent, StepResult


class Gru(Recurrent, OverVectors):
    """z, r = σ(Wh + Ux); h̃ = σ(W(r·h) + Ux); y = h ← z·h + (1 − z)·h̃."""

    sections = ("gru",)

    tanh: bool = flag(False, "h̃ uses tanh, as in the paper.", fork="pjreddie")

    @property
    def squashing(self) -> str:
        """The activation of h̃."""
        return "tanh" if self.tanh else "logistic"

    def build(self, inputs: Sequence[Shape], earlier: Sequence[Layer]) -> None:
        (state,) = self.state_shapes(inputs[0])
        self.admitting = [self.project(inputs[0], self.output, "linear") for _ in "zrh"]
        self.recurring = [self.project(state, self.output, "linear") for _ in "zrh"]
        self.driving = list(self.admitting)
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
        candidate, candidate_backward = run.activate(self.squashing, wh + drives[2])
        h = z * old_h + (1 - z) * candidate

        def backprop(dy: Array, d_state: State) -> tuple[list[Array], State]:
            dh = dy + d_state[0]
            d_candidate = candidate_backward(dh * (1 - z))
            d_reset_h = wh_backward([d_candidate])
            d_z, d_r = z_backward(dh * (old_h - candidate)), r_backward(d_reset_h * old_h)
            return [d_z, d_r, d_candidate], (dh * z + d_reset_h * r + gates_backward([d_z, d_r]),)

        return h, (h,), backprop

    def lower_step(self, lowering: Lowering, x: Node) -> LoweredStep:
        old_h = Node(None, (), self.output_shape(x.shape))

        def apply(op: Op, *inputs: Node) -> Node:
            return Node(op, inputs, old_h.shape)

        uz, ur, uh = (projection.lower(lowering, x) for projection in self.admitting)
        wz, wr = (projection.lower(lowering, old_h) for projection in self.recurring[:2])
        z_sum = apply(Add(), wz, uz)
        r = apply(Add("logistic"), wr, ur)
        wh = self.recurring[2].lower(lowering, apply(Multiply(), r, old_h))
        candidate = apply(Add(self.squashing), wh, uh)

        zeros = lowering.backend.zeros(self.output)
        z = apply(Activate("logistic"), z_sum)
        one_less_z = apply(Blend(zeros - 1, zeros, zeros + 1), z_sum)
        h = apply(Add(), apply(Multiply(), z, old_h), apply(Multiply(), one_less_z, candidate))
        return h, Carried(old_h, h)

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
