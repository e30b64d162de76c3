"""Showing a recurrent detector the frames of each clip in their order."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from pydn.data.frames import Frames, clips
from pydn.network.graph import Graph
from pydn.network.network import Network


def viewings(graph: Graph, images: Sequence[Path]) -> list[Frames]:
    """What a network must see in one go, and in order: each clip if it remembers, and else each image."""
    return clips(images) if graph.is_recurrent else [[place] for place in range(len(images))]


class Screening:
    """Shows a network the images of a list. What it remembers of one clip never reaches the next."""

    def __init__(self, network: Network, images: Sequence[Path]) -> None:
        found = viewings(network.graph, images)
        self.order = list(chain(*found))
        self._clip_of = {images[place]: number for number, clip in enumerate(found) for place in clip}
        self._network, self._playing = network, -1

    def turn_to(self, image: Path) -> None:
        """Before the network sees it. An image that is not in the list goes on from the last."""
        if (clip := self._clip_of.get(image, self._playing)) != self._playing:
            self._network.states.clear()  # not `reset_state`, which would also end the runs of a training
            self._playing = clip
