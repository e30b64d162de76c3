"""The optimisers' updates, as `Backend.sgd` and `Backend.adam` define them. An item is a run of values."""

from pydn.backends.cpu.arguments import Descending, Pointer
from pydn.backends.cpu.kernels.addresses import stream_in
from pydn.backends.cpu.kernels.simd import square_root, store_first
from pydn.backends.cpu.target import LANES


def sgd(job: Descending, item: int, scratch: Pointer) -> None:
    step, stop = job.step, min((item + 1) * job.run, job.size)
    for i in range(item * job.run, stop, LANES):
        value = stream_in(job.value + i, stop - i)
        g = stream_in(job.gradient + i, stop - i) + step.decay * value
        velocity = step.momentum * stream_in(job.m + i, stop - i) + g
        store_first(job.m + i, velocity, stop - i)
        store_first(job.value + i, value - step.rate * velocity, stop - i)


def adam(job: Descending, item: int, scratch: Pointer) -> None:
    step, stop = job.step, min((item + 1) * job.run, job.size)
    for i in range(item * job.run, stop, LANES):
        value = stream_in(job.value + i, stop - i)
        g = stream_in(job.gradient + i, stop - i) + step.decay * value
        m = step.momentum * stream_in(job.m + i, stop - i) + (1 - step.momentum) * g
        v = step.square_momentum * stream_in(job.v + i, stop - i) + (1 - step.square_momentum) * g * g
        store_first(job.m + i, m, stop - i)
        store_first(job.v + i, v, stop - i)
        store_first(job.value + i, value - step.rate * m / (square_root(v) + step.epsilon), stop - i)
