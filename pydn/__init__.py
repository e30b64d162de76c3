"""pydn runs and trains darknet models."""

from pydn.api import Network, load
from pydn.errors import PydnError
from pydn.vision.boxes import Box, Detection

__all__ = ["Box", "Detection", "Network", "PydnError", "load"]
