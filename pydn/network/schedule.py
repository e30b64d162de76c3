"""The learning rate at each iteration."""

import math

import numpy as np

from pydn.formats.dialect import Fork
from pydn.formats.keys import Keyed, choice, integer, real, reals

_POLICIES: dict[str, Fork | None] = {
    **dict.fromkeys(("constant", "step", "steps", "exp", "poly", "sigmoid", "random")),
    "sgdr": "alexeyab",
}


class Schedule(Keyed, training=True):
    max_batches: int = integer(0, "The last iteration.")
    patience: int = integer(
        0, "pydn's own: after so many scores in a row that gain under 1%, the schedule is cut short."
    )
    learning_rate: float = real(0.001, "The rate that the policy starts from.", least=0)
    burn_in: int = integer(0, "Until this iteration t, the rate is scaled by (t/burn_in)^power instead.")
    policy: str = choice("constant", _POLICIES, "How the rate changes.")
    power: float = real(4.0, "For burn-in, `poly` and `random`.", least=0, most=100)
    step: int = integer(1, "For `step`, its period; for `sigmoid`, its midpoint.", least=1)
    scale: float = real(1.0, "For `step`, the factor in each period.", least=0)
    steps: tuple[float, ...] = reals((), "For `steps`, the iterations at which the rate changes.")
    scales: tuple[float, ...] = reals((), "For `steps`, the factor at each of them.", least=0)
    gamma: float = real(
        1.0, "For `exp`, the factor in each iteration; for `sigmoid`, its steepness.", least=0
    )
    learning_rate_min: float = real(1e-5, "For `sgdr`, the rate at the end of a cycle.", fork="alexeyab")
    sgdr_cycle: int = integer(
        0, "For `sgdr`, the first cycle's length, if not `max_batches`.", fork="alexeyab"
    )
    sgdr_mult: int = integer(2, "For `sgdr`, how much longer each next cycle is.", least=1, fork="alexeyab")

    def check_policy(self) -> None:
        if self.policy == "steps" and not 0 < len(self.steps) <= len(self.scales):
            cause = (
                f"policy=steps needs a scale for each step, but has {len(self.scales)} for {len(self.steps)}"
            )
            raise self.section.error(
                cause, key="policy", fix="Write, for example, steps=800,900 and scales=.1,.1."
            )
        if not self.max_batches and (
            self.policy == "poly" or (self.policy == "sgdr" and not self.sgdr_cycle)
        ):
            raise self.section.error(f"policy={self.policy} needs max_batches", key="policy")

    def rate(self, t: int, rng: "np.random.Generator") -> float:
        """The rate of iteration t. The first is 1."""
        if t < self.burn_in:
            return self.learning_rate * (t / self.burn_in) ** self.power
        if self.policy == "sgdr":
            cosine = (1 + math.cos(math.pi * self._cycle_share(t))) / 2
            return self.learning_rate_min + (self.learning_rate - self.learning_rate_min) * cosine
        try:
            return self.learning_rate * self._factor(t, rng)
        except OverflowError:
            raise self.section.error(
                f"the rate of policy={self.policy} has grown without bound", key="policy"
            ) from None

    def _factor(self, t: int, rng: "np.random.Generator") -> float:
        match self.policy:
            case "step":
                return self.scale ** (t // self.step)
            case "steps":
                reached = next((i for i, step in enumerate(self.steps) if step > t), len(self.steps))
                return math.prod(self.scales[:reached])
            case "exp":
                return self.gamma**t
            case "poly":
                return max(1 - t / self.max_batches, 0) ** self.power
            case "sigmoid":
                return (1 - math.tanh(self.gamma * (t - self.step) / 2)) / 2  # 1 / (1 + e^(γ·(t − step)))
            case "random":
                return rng.random() ** self.power
            case _:
                return 1.0

    def _cycle_share(self, t: int) -> float:
        length = self.sgdr_cycle or self.max_batches
        if self.sgdr_mult == 1:
            return ((t - 1) % length + 1) / length if t else 0.0
        while t > length:
            t, length = t - length, length * self.sgdr_mult
        return t / length
