"""Tables of plain text."""

from collections.abc import Sequence

from pydn.errors import printable


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], alignments: str) -> str:
    """Lay out a table. `alignments` has a < or a > for each of the first columns, and the rest are >."""
    lines = [[*map(printable, line)] for line in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    formats = list(map("{}{}".format, alignments.ljust(len(widths), ">"), widths))
    return "\n".join("  ".join(map(format, line, formats)).rstrip() for line in lines)
