"""The loop that every thread of a program runs."""

from pydn.backends.cpu.arguments import COUNTER_SPACING, Pointer, Run
from pydn.backends.cpu.kernels.simd import call, fetch_add, peek

_SPINS = 4000  # a few microseconds


def run(job: Run, thread: int, scratch: Pointer) -> None:
    """Do items of each step until none is left, then wait for those that others are still doing.

    A thread starts on its own share of a step, whose input it probably computed and still has in its cache,
    and then steals. It only waits for items in progress, so one that is late or never comes stalls nobody.
    """
    for step in range(job.steps):
        kernel, arguments, items = job.table[3 * step], job.table[3 * step + 1], job.table[3 * step + 2]
        finished = job.counters + step * (job.threads + 1) * COUNTER_SPACING
        done = 0
        for turn in range(job.threads):
            owner = (thread + turn) % job.threads
            first, stop = items * owner // job.threads, items * (owner + 1) // job.threads
            claimed = finished + (owner + 1) * COUNTER_SPACING
            while first + peek(claimed) < stop:
                item = first + fetch_add(claimed, 1)
                if item < stop:
                    call(kernel, arguments, item, scratch)
                    done += 1
        if done:
            fetch_add(finished, done)
        spins = 0
        while peek(finished) < items:
            spins += 1
            if spins > _SPINS:
                call(job.yield_core, 0, 0, scratch)
