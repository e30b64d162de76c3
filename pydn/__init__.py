"""pydn runs and trains darknet models."""

from importlib import import_module
from typing import TYPE_CHECKING

from pydn.errors import PydnError
from pydn.version import __version__ as __version__

if TYPE_CHECKING:
    from pydn.api.converting import convert
    from pydn.api.drawing import draw
    from pydn.api.loading import load
    from pydn.api.network import Network
    from pydn.api.project import Project
    from pydn.tasks.classifier.predict import Prediction
    from pydn.tasks.classifier.results import ClassifierScore
    from pydn.tasks.detector.results import DetectorScore
    from pydn.tasks.detector.stream import Frame
    from pydn.training.job import Event, Saved, Scored, Stepped
    from pydn.vision.boxes import Box, Detection, Detections

__all__ = [
    "Box",
    "ClassifierScore",
    "Detection",
    "Detections",
    "DetectorScore",
    "Event",
    "Frame",
    "Network",
    "Prediction",
    "Project",
    "PydnError",
    "Saved",
    "Scored",
    "Stepped",
    "convert",
    "draw",
    "load",
]

_HOMES = {
    "Box": "vision.boxes",
    "ClassifierScore": "tasks.classifier.results",
    "Detection": "vision.boxes",
    "Detections": "vision.boxes",
    "DetectorScore": "tasks.detector.results",
    "Event": "training.job",
    "Frame": "tasks.detector.stream",
    "Network": "api.network",
    "Prediction": "tasks.classifier.predict",
    "Project": "api.project",
    "Saved": "training.job",
    "Scored": "training.job",
    "Stepped": "training.job",
    "convert": "api.converting",
    "draw": "api.drawing",
    "load": "api.loading",
}


def __getattr__(name: str) -> object:
    """The names come on first use, so that the command line can prepare the process before NumPy loads."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
