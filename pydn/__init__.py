"""pydn runs and trains darknet models."""

from importlib import import_module
from typing import TYPE_CHECKING

from pydn.errors import PydnError

if TYPE_CHECKING:
    from pydn.api import Network, load
    from pydn.tasks.classifier import Prediction
    from pydn.vision.boxes import Box, Detection

__all__ = ["Box", "Detection", "Network", "Prediction", "PydnError", "load"]

_HOMES = {"Box": "vision.boxes", "Detection": "vision.boxes", "Prediction": "tasks.classifier"}


def __getattr__(name: str) -> object:
    """The names come on first use, so that the command line can prepare the process before NumPy loads."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
