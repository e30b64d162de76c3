"""From timm's tensors to darknet's layers. A network's structure is read from their names and shapes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, takewhile
from typing import ClassVar

import numpy as np

from pydn.errors import PydnError
from pydn.models.importers.imported import CfgLayer, HostArray

SUPPORTED = (
    "pydn imports resnetN (also with c, d, s or t), wide_resnetN_2, resnextN_CxWd and efficientnet_bN."
)


class Builder(ABC):
    """The layers of one network, made as its tensors are used up."""

    family: ClassVar[str]
    architectures: ClassVar[str]
    """A pattern. Other members of a family differ in ways that their tensors do not show, such as padding."""
    classifier: ClassVar[str]
    """The name of the last, linear layer."""

    def __init__(self, tensors: Mapping[str, HostArray]) -> None:
        self.unused = dict(tensors)
        self.layers: list[CfgLayer] = []
        self.channels = 0  # of the last layer's output

    def build(self, mean: Sequence[float], std: Sequence[float]) -> list[CfgLayer]:
        """Make a classifier that takes pixels from 0 to 1 or, without its last layer, its features."""
        self._normalise(mean, std)
        self.features()
        if f"{self.classifier}.weight" in self.unused:
            self.layers.append(CfgLayer("avgpool", {}))
            self.biased(self.classifier, "linear", None, self.channels)
            self.layers.append(CfgLayer("softmax", {}))
        if left := sorted(name for name in self.unused if not name.endswith(".num_batches_tracked")):
            raise PydnError(f"a plain {self.family} has no tensor {left[0]}", fix=SUPPORTED)
        return self.layers

    @abstractmethod
    def features(self) -> None: ...

    def blocks(self, stage: str, tensor: str) -> Iterator[str]:
        """The names of a stage's blocks, each of which has this tensor."""
        names = (f"{stage}.{number}" for number in count())
        return takewhile(lambda name: f"{name}.{tensor}" in self.unused, names)

    def _normalise(self, mean: Sequence[float], std: Sequence[float]) -> None:
        """Add a layer for (x − mean)/std. It cannot fold into the first convolution, which pads with 0."""
        self.channels = len(mean)
        scale = np.reciprocal(np.array(std, np.float32))
        keys = {"filters": self.channels, "size": 1, "stride": 1, "activation": "linear", "dont_update": 1}
        arrays = [-np.array(mean, np.float32) * scale, np.diag(scale)]
        self.layers.append(CfgLayer("convolutional", keys, arrays, "(x - mean) / std"))

    def convolution(self, name: str, norm: str, activation: str, stride: int = 1) -> None:
        """Add a convolution with its batch norm."""
        kernel = self._take(f"{name}.weight", None, None, None, None)
        filters, group_width, size, other_size = kernel.shape
        groups, remainder = divmod(self.channels, group_width)
        if remainder or filters % groups or size != other_size or size % 2 == 0:
            cause = f"{name}.weight has the shape {kernel.shape}, which does not fit {self.channels} channels"
            raise PydnError(cause, fix=SUPPORTED)
        keys = {
            "batch_normalize": 1,
            "filters": filters,
            **({"groups": groups} if groups > 1 else {}),
            "size": size,
            "stride": stride,
            "pad": 1,
            "activation": activation,
        }
        names = "bias", "weight", "running_mean", "running_var"
        terms = [self._take(f"{norm}.{term}", filters) for term in names]
        self.layers.append(CfgLayer("convolutional", keys, [*terms, kernel], name))
        self.channels = filters

    def biased(self, name: str, activation: str, *shape: int | None) -> None:
        """Add a 1x1 convolution without batch norm, whose weights have this shape."""
        matrix = self._take(f"{name}.weight", *shape)
        self.channels = len(matrix)
        keys = {"filters": self.channels, "size": 1, "stride": 1, "activation": activation}
        arrays = [self._take(f"{name}.bias", self.channels), matrix]
        self.layers.append(CfgLayer("convolutional", keys, arrays, name))

    def shortcut(self, name: str, other: int, activation: str) -> None:
        """Add a layer that sums the last one and the layer `other`."""
        keys = {"from": other - len(self.layers), "activation": activation}
        self.layers.append(CfgLayer("shortcut", keys, origin=name))

    def _take(self, name: str, *shape: int | None) -> HostArray:
        """Use up a tensor of this shape. A side that is given as None may have any length."""
        if name not in self.unused:
            cause = f"there is no tensor {name}, so this is not a plain timm {self.family}"
            raise PydnError(cause, fix=SUPPORTED)
        tensor = self.unused.pop(name)
        sides = zip(shape, tensor.shape, strict=False)
        if not tensor.size or tensor.ndim != len(shape) or any(a not in (None, b) for a, b in sides):
            raise PydnError(f"{name} has the unexpected shape {tensor.shape}", fix=SUPPORTED)
        if not np.isfinite(tensor).all():
            raise PydnError(f"{name} holds NaN or infinity")
        return tensor
