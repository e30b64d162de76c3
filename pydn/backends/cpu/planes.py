"""The points of Winograd's method, and its scratch, which keeps a plane for each of the 36.

The sizes are constants, to spare the kernels most of their address arithmetic. Together they should fit the
L2 cache, and each is a cache line longer than it needs to be, to keep them out of each other's cache sets.
"""

from pydn.backends.cpu.target import PANEL

# The method interpolates at 0, ±NEAR, ±FAR and ∞. The usual ±1 and ±2 magnify rounding 2.5 times as much.
NEAR, FAR = 2 / 3, 3 / 2  # `input_transform` relies on their product being 1

# G's rows are (1, p, p²), times these for Lagrange's basis.
NEAR_SCALE, FAR_SCALE = 1 / (2 * NEAR**2 * (NEAR**2 - FAR**2)), 1 / (2 * FAR**2 * (FAR**2 - NEAR**2))

WINOGRAD_CHUNK = 32
WINOGRAD_TILES = 54
INPUT_PLANE = WINOGRAD_TILES * WINOGRAD_CHUNK + 16
FILTER_PLANE = WINOGRAD_CHUNK * PANEL + 16
SUM_PLANE = WINOGRAD_TILES * PANEL + 16

# A part of the weight gradient transforms its own operands, so a smaller one would repeat more of that.
PART_CHANNELS, PART_FILTERS, PART_TILES = 64, 128, 32
PART_PLANE = PART_TILES * PART_CHANNELS + 16  # of either operand: a panel is no wider
PART_SUM_PLANE = PART_CHANNELS * PANEL + 16
