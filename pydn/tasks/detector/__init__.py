"""Finding objects: running, scoring and training a detector."""

from pydn.errors import PydnError
from pydn.network.graph import Graph


def classes(graph: Graph) -> int:
    """How many classes a detector has. Any other network is an error."""
    if not graph.detectors or not graph.input_shape.is_image:
        fix = "A detector takes an image and ends in [yolo], [Gaussian_yolo], [region] or [detection]."
        raise PydnError("this network is not a detector", path=graph.path, fix=fix)
    return max(head.classes for head in graph.detectors)


def letterboxes(graph: Graph, asked: bool | None = None) -> bool:
    """Whether an image keeps its proportions: as asked, or else by the cfg, or else by the dialect."""
    choices = (asked, graph.settings.letter_box, graph.dialect.letterbox)
    return next(choice for choice in choices if choice is not None)
