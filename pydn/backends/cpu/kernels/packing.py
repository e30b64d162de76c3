"""Putting weights in the order that the tiles read them."""

from pydn.backends.cpu.arguments import Convolution, Packed, Packing, Pointer
from pydn.backends.cpu.kernels.jit import inline
from pydn.backends.cpu.target import PANEL

__all__ = ["pack"]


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
def panels_of(job: Convolution, item: int) -> tuple[int, int]:
    """The range of panels in an item's part."""
    part, panels = item % job.parts, job.packed.groups * job.packed.panels
    return part * panels // job.parts, (part + 1) * panels // job.parts


def pack(job: Packing, panel: int, scratch: Pointer) -> None:
    """An item is a panel. Each filter is multiplied by its scale, and a short panel is filled with zeros."""
    packed = job.packed
    first, width = panel_filters(packed, panel)
    for channel in range(packed.channels):
        start = channel - channel % packed.chunk
        depth = min(packed.chunk, packed.channels - start)
        for tap in range(packed.taps):
            place = channel * job.channel_step + tap // job.width * job.y_step + tap % job.width * job.x_step
            source = job.source + (first * job.filter_step + place)
            target = chunk_at(packed, panel, start) + (tap * depth + channel - start) * PANEL
            for i in range(width):
                weight = source[i * job.filter_step] * job.scale[first + i]
                # Filters that decayed to nothing would breed subnormals, which some processors crawl through.
                target[i] = 0 if abs(weight) < 1e-25 else weight
            for i in range(width, PANEL):
                target[i] = 0
