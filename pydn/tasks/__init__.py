"""What users do with a network. A task is a folder here, with a subclass of `Task`, and a place in `TASKS`.

Code that is written for one task, such as `detector map`, calls that task's functions directly. Code that
serves any task calls the methods of the `Task` that it is given, and never asks which one that is.
"""

from typing import TYPE_CHECKING

from pydn.data.data_file import DataFile
from pydn.errors import PydnError
from pydn.network.graph import Graph
from pydn.tasks.base import ImageTask, Task
from pydn.tasks.classifier.task import CLASSIFIER
from pydn.tasks.detector.task import DETECTOR
from pydn.tasks.text.task import TEXT

if TYPE_CHECKING:
    from pydn.data.dataset import Dataset

__all__ = [
    "CLASSIFIER",
    "DETECTOR",
    "TEXT",
    "ImageTask",
    "Task",
    "image_task_of",
    "task_of",
    "task_of_labels",
    "task_of_set",
]

TASKS: tuple[Task, ...] = (DETECTOR, CLASSIFIER, TEXT)

DEFAULT_TASK: Task = DETECTOR
"""What is done with images when no model is named."""


def task_of(graph: Graph) -> Task:
    """The first task that fits a network."""
    return next(task for task in TASKS if task.fits(graph))


def image_task_of(graph: Graph) -> ImageTask:
    """The task of a network that is to be checked, trained or scored on labelled images."""
    task = task_of(graph)
    if not isinstance(task, ImageTask):
        raise PydnError(f"this is a {task.noun}, so it has no use for images or labels", path=graph.path)
    return task


def task_of_labels(dataset: "Dataset") -> ImageTask:
    """The task that learns from a set's kind of labels."""
    return next(task for task in TASKS if isinstance(task, ImageTask) and task.has_boxes == dataset.has_boxes)


def task_of_set(data: DataFile) -> ImageTask:
    """The task of a data set that comes without a network. With no sign of another, it is a detector's."""
    fitting = (task for task in TASKS if isinstance(task, ImageTask) and task.fits_set(data))
    return next(fitting, DETECTOR)
