"""`detector calc_anchors`."""

import logging
from collections.abc import Sequence

import click

from pydn.cli.support import console
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import SEED, command, ignored, obeyed, option, size_flags, switch
from pydn.files.writing import Guard
from pydn.models.finding import find_cfg
from pydn.network.graph import size_of
from pydn.network.loading import load_graph
from pydn.tasks.detector.calc_anchors import calc_anchors

log = logging.getLogger(__name__)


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
    arguments = Arguments.alone(words, needs_data=True)
    data = arguments.required_data()
    size = size_of(width, height)
    graph = load_graph(find_cfg(arguments.model), size=size) if arguments.model else None
    fitted = calc_anchors(data, graph, size, num_of_clusters, srand)

    console.results([fitted.counters, "", f" avg IoU = {100 * fitted.mean_iou:.2f} % ", ""])
    console.result(f"anchors = {fitted.anchors}")
    if fitted.masks:
        console.result(f"num = {fitted.num}")
    for line, stride, mask, filters in fitted.masks:
        remark = f"line {line}, stride {stride:g}: filters={filters} before it"
        console.result(f"mask = {','.join(map(str, mask))}  # {remark}")
    paths = fitted.write(Guard(data.path, data.file("train"), force=force))
    log.info("Wrote %s and %s.", *paths)
