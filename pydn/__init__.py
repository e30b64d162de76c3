"""pydn runs and trains darknet models."""

from pydn.api import Network, load
from pydn.errors import PydnError
from pydn.tasks.classifier import Prediction
from pydn.vision.boxes import Box, Detection

__all__ = ["Box", "Detection", "Network", "Prediction", "PydnError", "load"]
