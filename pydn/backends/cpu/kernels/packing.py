"""Putting weights in the order that the tiles read them."""

from collections.abc import Callable

from pydn.backends.cpu.arguments import ConvolutionJob, Packed, Packing, Pointer
from pydn.backends.cpu.kernels.jit import inline
from pydn.backends.cpu.kernels.simd import Vector, gather, if_greater, load_first, maximum, store
from pydn.backends.cpu.target import LANES, PANEL


@inline
def chunk_at(packed: Packed, panel: int, channel: int) -> Pointer:
    """The weights of the chunk that starts at `channel`. Panels count on through the groups."""
    return packed.weights + (panel * packed.channels + channel) * packed.taps * PANEL


@inline
def panel_filters(packed: Packed, panel: int) -> tuple[int, int]:
    """A panel's first filter, and how many it has."""
    group, first = panel // packed.panels, panel % packed.panels * PANEL
    return group * packed.filters + first, min(PANEL, packed.filters - first)


@inline
def panels_of(job: ConvolutionJob, item: int) -> tuple[int, int]:
    """The range of panels in an item's part."""
    part, panels = item % job.parts, job.packed.groups * job.packed.panels
    return part * panels // job.parts, (part + 1) * panels // job.parts


@inline
def scaled(job: Packing, place: Pointer, scale: Vector, count: int) -> Vector:
    """One weight from each of `count` filters."""
    w = scale * gather(place, job.filter_step, count)
    # Filters that decayed to nothing would breed subnormals, which slow some processors.
    return if_greater(1e-25, maximum(w, 0 - w), 0, w)


def pack_with(read: Callable[..., Vector]) -> Callable[[Packing, int, Pointer], None]:
    """The kernel, for slots of floats or of pairs."""

    def pack(job: Packing, panel: int, scratch: Pointer) -> None:
        """An item is a panel. Each filter is multiplied by its scale, and a short panel ends in zeros."""
        packed = job.packed
        first, width = panel_filters(packed, panel)
        for i in range(0, PANEL, LANES):
            scale, start = load_first(job.scale + (first + i), width - i), 0
            while start < packed.channels:
                depth, chunk = min(packed.chunk, packed.channels - start), chunk_at(packed, panel, start) + i
                for c in range(depth):
                    source = job.source + ((first + i) * job.filter_step + (start + c) * job.channel_step)
                    target = chunk + c * PANEL
                    for y in range(job.height):
                        for x in range(job.width):
                            place = source + (y * job.y_step + x * job.x_step)
                            store(target, read(job, place, scale, width - i))
                            target += depth * PANEL
                start += depth

    return pack


pack = pack_with(scaled)
