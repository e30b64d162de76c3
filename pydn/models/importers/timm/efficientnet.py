"""EfficientNet (Tan and Le, 2019), as timm trained it. The ports from TensorFlow pad on one side only."""

from pydn.models.importers.imported import CfgLayer
from pydn.models.importers.timm.builder import Builder

_STRIDES = (1, 2, 2, 2, 1, 2, 1)  # of each stage's first block


class EfficientNet(Builder):
    """Builds timm's efficientnet_bN."""

    family = "EfficientNet"
    classifier = "classifier"
    architectures = r"efficientnet_b\d"

    def features(self) -> None:
        self.convolution("conv_stem", "bn1", "swish", stride=2)
        for stage, stride in enumerate(_STRIDES):
            for number, name in enumerate(self.blocks(f"blocks.{stage}", "conv_dw.weight")):
                self._block(name, 1 if number else stride)
        self.convolution("conv_head", "bn2", "swish")

    def _block(self, name: str, stride: int) -> None:
        """Widen, except in the first stage; filter each channel; squeeze and excite; narrow."""
        source = len(self.layers) - 1
        channels = self.channels
        widens = f"{name}.conv_pwl.weight" in self.unused
        norms = iter(f"{name}.bn{i}" for i in (1, 2, 3))
        if widens:
            self.convolution(f"{name}.conv_pw", next(norms), "swish")
        self.convolution(f"{name}.conv_dw", next(norms), "swish", stride)

        wide = self.channels
        self.layers.append(CfgLayer("avgpool", {}))
        self.biased(f"{name}.se.conv_reduce", "swish", None, wide, 1, 1)
        self.biased(f"{name}.se.conv_expand", "logistic", wide, self.channels, 1, 1)
        self.layers.append(CfgLayer("scale_channels", {"from": -4}))

        self.convolution(f"{name}.conv_pwl" if widens else f"{name}.conv_pw", next(norms), "linear")
        if stride == 1 and self.channels == channels:
            self.shortcut(name, source, "linear")
