"""pydn runs and trains darknet models."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydn.api import Box, Detection, Network, Prediction, PydnError, load

__all__ = ["Box", "Detection", "Network", "Prediction", "PydnError", "load"]


def __getattr__(name: str) -> object:
    """The names come on first use, so that the command line can prepare the process before NumPy loads."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pydn import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
