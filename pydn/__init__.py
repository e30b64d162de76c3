"""pydn runs and trains darknet models."""

from importlib import import_module
from typing import TYPE_CHECKING

from pydn.errors import PydnError
from pydn.version import __version__ as __version__

if TYPE_CHECKING:
    from pydn.api.loading import load
    from pydn.api.network import Network, draw
    from pydn.api.project import Project
    from pydn.tasks.classifier.predict import Prediction
    from pydn.tasks.detector.stream import Frame
    from pydn.vision.boxes import Box, Detection

__all__ = ["Box", "Detection", "Frame", "Network", "Prediction", "Project", "PydnError", "draw", "load"]

_HOMES = {
    "Box": "vision.boxes",
    "Detection": "vision.boxes",
    "Frame": "tasks.detector.stream",
    "Prediction": "tasks.classifier.predict",
    "Project": "api.project",
    "load": "api.loading",
}


def __getattr__(name: str) -> object:
    """The names come on first use, so that the command line can prepare the process before NumPy loads."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api.network')}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
