"""The text model, as a `Task`."""

from pydn.network.graph import Graph
from pydn.tasks.base import Task
from pydn.tasks.text import classes


class TextTask(Task):
    """Predicts the next symbol of a text."""

    noun = "text model"

    def fits(self, graph: Graph) -> bool:
        return True

    def classes(self, graph: Graph) -> int:
        return classes(graph)


TEXT = TextTask()
