"""The scratch of Winograd's method, which keeps a plane for each of its 36 points.

Their sizes are constants, to spare the kernels most of their address arithmetic. Together they should fit the
L2 cache, and each is a cache line longer than it needs to be, to keep them out of each other's cache sets.
"""

from pydn.backends.cpu.target import PANEL

WINOGRAD_CHUNK = 32
WINOGRAD_TILES = 54
INPUT_PLANE = WINOGRAD_TILES * WINOGRAD_CHUNK + 16
FILTER_PLANE = WINOGRAD_CHUNK * PANEL + 16
SUM_PLANE = WINOGRAD_TILES * PANEL + 16

# A part of the weight gradient transforms its own operands, so a smaller one would repeat more of that.
PART_CHANNELS, PART_FILTERS, PART_TILES = 64, 128, 32
PART_PLANE = PART_TILES * PART_CHANNELS + 16  # of either operand: a panel is no wider
PART_SUM_PLANE = PART_CHANNELS * PANEL + 16
