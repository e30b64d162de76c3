"""ResNet (He et al., 2016), with its wide, grouped and deep-stemmed kinds."""

from pydn.errors import PydnError
from pydn.models.importers.imported import CfgLayer
from pydn.models.importers.timm.builder import SUPPORTED, Builder

_STRIDES = (1, 2, 2, 2)  # of each stage's first block


class ResNet(Builder):
    """Builds timm's ResNets and ResNeXts."""

    family = "ResNet"
    classifier = "fc"
    architectures = r"resnet\d+[cdst]?|wide_resnet\d+_2|resnext\d+d?_\d+x\d+d"

    def features(self) -> None:
        self._stem()
        for stage, stride in enumerate(_STRIDES, start=1):
            for number, name in enumerate(self.blocks(f"layer{stage}", "conv1.weight")):
                self._block(name, 1 if number else stride)

    def _stem(self) -> None:
        if "conv1.0.weight" in self.unused:
            self.convolution("conv1.0", "conv1.1", "relu", stride=2)
            self.convolution("conv1.3", "conv1.4", "relu")
            self.convolution("conv1.6", "bn1", "relu")
        else:
            self.convolution("conv1", "bn1", "relu", stride=2)
        # darknet's `padding` is the total of both sides, and by default size − 1: PyTorch's padding=1.
        self.layers.append(CfgLayer("maxpool", {"size": 3, "stride": 2}, origin="maxpool"))

    def _block(self, name: str, stride: int) -> None:
        """Add two convolutions, or a bottleneck's three. The first 3x3 one has the stride."""
        source = len(self.layers) - 1
        channels = self.channels
        depth = 3 if f"{name}.conv3.weight" in self.unused else 2
        for i in range(1, depth + 1):
            activation = "linear" if i == depth else "relu"
            self.convolution(f"{name}.conv{i}", f"{name}.bn{i}", activation, stride if i == depth - 1 else 1)

        residual = len(self.layers) - 1
        filters = self.channels
        is_projected = stride > 1 or channels != filters
        if is_projected:
            self.layers.append(CfgLayer("route", {"layers": source - len(self.layers)}))
            self.channels = channels
            self._projection(f"{name}.downsample", stride)
            if self.channels != filters:
                raise PydnError(f"the two branches of {name} differ in width", fix=SUPPORTED)
        self.shortcut(name, residual if is_projected else source, "relu")

    def _projection(self, name: str, stride: int) -> None:
        """ResNet-D averages each 2x2 window, where the others skip three pixels of it."""
        if f"{name}.0.weight" in self.unused:
            return self.convolution(f"{name}.0", f"{name}.1", "linear", stride)
        if stride > 1:
            self.layers.append(CfgLayer("local_avgpool", {"size": 2, "stride": stride}, origin=f"{name}.0"))
        return self.convolution(f"{name}.1", f"{name}.2", "linear")
