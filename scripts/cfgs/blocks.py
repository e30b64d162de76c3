"""Named blocks of layers. Each continues from the last layer and returns the number of its own last."""

from collections.abc import Sequence

from cfgs.net import Keys, Net

SMALL, MEDIUM, LARGE = range(3), range(3, 6), range(6, 9)  # masks


def residual(net: Net, inner: int, filters: int) -> int:
    start = net.last
    net.conv(inner, 1)
    net.conv(filters, 3)
    return net.shortcut(start)


def basic_block(net: Net, filters: int) -> int:
    """ResNet's: two 3x3 convolutions and their input."""
    start = net.last
    net.conv(filters, 3)
    net.conv(filters, 3)
    return net.shortcut(start)


def resnet_block(net: Net, filters: int, stride: int, keys: Keys, last_keys: Keys) -> int:
    """The basic block as published, whose input is projected where its shape changes."""
    start = net.last
    net.conv(filters, 3, stride, activation="relu", **keys)
    net.conv(filters, 3, activation="linear", **keys)
    other = _projected(net, start, filters, stride, keys) if stride > 1 else start
    return net.shortcut(other, "relu", **last_keys)


def bottleneck_stage(net: Net, width: int, blocks: int, stride: int, keys: Keys, last_keys: Keys) -> int:
    """ResNet-50's blocks, which end four times as wide. The first has the stride, and projects its input."""
    for block in range(blocks):
        start = net.last
        net.conv(width, 1, activation="relu", **keys)
        net.conv(width, 3, 1 if block else stride, activation="relu", **keys)
        net.conv(4 * width, 1, activation="linear", **keys)
        other = start if block else _projected(net, start, 4 * width, stride, keys)
        net.shortcut(other, "relu", **last_keys if block == blocks - 1 else {})
    return net.last


def _projected(net: Net, start: int, filters: int, stride: int, keys: Keys) -> int:
    """Give a block's input the shape of its branch. Returns the branch, which is no longer the last layer."""
    branch = net.last
    net.conv(filters, 1, stride, source=start, activation="linear", **keys)
    return branch


def separable(net: Net, filters: int) -> int:
    """A wide view for few weights: a 5x5 convolution of each channel, a 1x1 of all, and their input."""
    start = net.last
    net.conv(filters, 5, groups=filters)
    net.conv(filters, 1)
    return net.shortcut(start)


def bottlenecks(net: Net, narrow: int, pairs: int) -> int:
    """A 1x1 convolution, then `pairs` times a 3x3 of twice its width and the 1x1 again."""
    net.conv(narrow, 1)
    for _ in range(pairs):
        net.conv(2 * narrow, 3)
        net.conv(narrow, 1)
    return net.last


def split(net: Net, filters: int) -> tuple[int, int]:
    """Two 1x1 convolutions of one input: the first bypasses a block, the second goes through it."""
    start = net.last
    return net.conv(filters, 1), net.conv(filters, 1, source=start)


def csp(net: Net, filters: int, blocks: int, branch: int, inner: int) -> int:
    """A cross-stage partial stage: halve the resolution, then send one of two branches through residuals."""
    net.conv(filters, 3, stride=2)
    bypass, _ = split(net, branch)
    for _ in range(blocks):
        residual(net, inner, branch)
    net.route(net.conv(branch, 1), bypass)
    return net.conv(filters, 1)


def tiny_csp(net: Net, filters: int) -> int:
    """The light CSP stage, which works on half of the channels. Returns its inner output, before pooling."""
    start = net.conv(filters, 3)
    net.route(start, groups=2, group_id=1)
    first, second = net.conv(filters // 2, 3), net.conv(filters // 2, 3)
    net.route(second, first)
    inner = net.conv(filters, 1)
    net.route(start, inner)
    net.maxpool()
    return inner


def elan(net: Net, filters: int) -> int:
    """Efficient layer aggregation: join a bypass and every step of a short chain."""
    half = filters // 2
    net.route(*split(net, half), net.conv(half, 3), net.conv(half, 3))
    return net.conv(filters, 1)


def spp(net: Net, sizes: Sequence[int] = (5, 9, 13)) -> int:
    """Spatial pyramid pooling: the input, and its maxima over windows of several sizes."""
    start = net.last
    pools = [net.maxpool(size, stride=1, source=start) for size in sizes]
    return net.route(*reversed(pools), start)


def upsample(net: Net, filters: int, source: int | None = None) -> int:
    net.conv(filters, 1, source=source)
    return net.add("upsample", stride=2)


def top_down(net: Net, filters: int, finer: int) -> int:
    """PANet's way to a finer scale: narrow both maps to `filters` and join them."""
    coarser = upsample(net, filters)
    return net.route(net.conv(filters, 1, source=finer), coarser)


def bottom_up(net: Net, filters: int, finer: int, coarser: int) -> int:
    """PANet's way back to a coarser scale."""
    return net.route(net.conv(filters, 3, stride=2, source=finer), coarser)
