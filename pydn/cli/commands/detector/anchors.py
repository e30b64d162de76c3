"""`detector calc_anchors`."""

from collections.abc import Sequence

import click

from pydn.cli.support import console
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import SEED, command, ignored, obeyed, option, size_flags, switch
from pydn.models.finding import find_cfg
from pydn.network.graph import size_of
from pydn.network.loading import load_graph
from pydn.tasks.detector.calc_anchors import calc_anchors


@command(
    "calc_anchors",
    option("-num_of_clusters N", click.IntRange(1, 100), "How many anchors.  [default: the cfg's, or 5]"),
    size_flags("the cfg's"),
    option("-srand N", SEED, "The seed.", 0),
    switch("-force", "Overwrite inputs."),
    obeyed("-dont_show"),
    ignored("pydn does not draw the clusters; `pydn check` gives the sizes of the boxes", "-show"),
)
def anchors(
    words: Sequence[str],
    num_of_clusters: int | None,
    width: int | None,
    height: int | None,
    srand: int,
    force: bool,
) -> None:
    """DATA [CFG]

    Fit anchors to the training boxes.

    With a cfg, the size and the number are its own, and each head's mask is printed too.
    """
    arguments, size = Arguments.alone(words, needs_data=True), size_of(width, height)
    data = arguments.required_data()
    graph = arguments.model and load_graph(find_cfg(arguments.model), size=size)
    calc_anchors(data, graph or None, size, num_of_clusters, srand, force, console.result)
