"""The [net] section."""

from typing import ClassVar

from pydn.backends.geometry import Shape
from pydn.formats.keys import Keyed, choice, flag, integer, real, string
from pydn.network.schedule import Schedule
from pydn.vision.fitting import DARKNETS_MANNER, INTERPOLATIONS, Manner, Mode
from pydn.vision.nms import DARKNETS_NMS


class Updates(Keyed, training=True):
    batch: int = integer(1, "Samples in each update. Inference ignores it.", least=1)
    subdivisions: int = integer(1, "The batch is run as this many mini-batches.", least=1)
    momentum: float = real(0.9, "The momentum of stochastic gradient descent.", least=0, most=1)
    decay: float = real(0.0001, "Weight decay.", least=0)
    decoupled_decay: float = real(
        0.0,
        "pydn's own: as in AdamW, an update shrinks each weight by a share of this times the rate.",
        least=0,
    )
    adam: bool = flag(False, "Update with Adam.")
    b1: float = real(0.9, "Adam's β₁. darknet needs it spelt `B1`.", least=0, most=1 - 1e-9)
    b2: float = real(0.999, "Adam's β₂. darknet needs it spelt `B2`.", least=0, most=1 - 1e-9)
    eps: float = real(lambda dialect: dialect.adam_epsilon, "Adam's ε.", least=1e-30)
    statistics_until: float = real(
        1.0,
        "pydn's own: the share of `max_batches` after which batch norm keeps to its rolling statistics.",
        least=0,
        most=1,
    )
    bfloat16: bool = flag(False, "pydn's own: train in bfloat16 on a processor that has it.")
    clip: float = real(0.0, "The default for each layer's `clip`.", least=0, fork="pjreddie")


class Augmentation(Keyed, training=True):
    """For whoever prepares the batches: an update takes its batch as it is."""

    hue: float = real(0.0, "Shift the hue by up to this share of the colour circle.", least=0)
    saturation: float = real(1.0, "Scale the saturation by up to this, or its inverse.", least=0)
    exposure: float = real(1.0, "Scale the brightness likewise.", least=0)
    flip: bool = flag(True, "Mirror half of the images.", fork="alexeyab")
    vertical_flip: bool = flag(False, "pydn's own: exchange the top and the bottom of half of the images.")
    quarter_turns: bool = flag(False, "pydn's own: turn each image by 0, 90, 180 or 270 degrees.")
    angle: float = real(0.0, "Classifiers: turn by up to this many degrees.", least=0)
    aspect: float = real(1.0, "Classifiers: stretch by up to this, or its inverse.", least=0)
    min_crop: int | None = integer(
        None, "Classifiers: the least short side before cropping, if not `width`.", least=1
    )
    max_crop: int | None = integer(None, "The greatest, if not 2·width.", least=1)
    min_ratio: float | None = real(None, "`min_crop` divided by `width`.", least=0, fork="pjreddie")
    max_ratio: float | None = real(None, "`max_crop` divided by `width`.", least=0, fork="pjreddie")
    center: bool = flag(False, "Classifiers: always take the central crop.", fork="pjreddie")
    random: bool = flag(False, "Classifiers: train at changing sizes.", fork="pjreddie")
    resize_step: int = integer(32, "Changing sizes are multiples of this.", least=1, fork="alexeyab")
    mosaic: bool = flag(False, "Make half of the samples from four images.", fork="alexeyab")
    mosaic_share: float = real(
        0.5, "pydn's own: the share of a detector's samples that are mosaics.", least=0, most=1
    )
    mosaic_until: float = real(
        1.0, "pydn's own: the share of `max_batches` after which there is no mosaic.", least=0, most=1
    )
    window: int = integer(
        0, "pydn's own: a detector trains on parts of its input, at most this many pixels wide and high."
    )
    last_window: int = integer(
        0, "pydn's own: the `window` after `mosaic_until`. Its images are neither zoomed nor stretched."
    )
    mosaic_bound: bool = flag(False, "Clip a mosaic's boxes to their own tile.", fork="alexeyab")
    mixup: bool = flag(False, "Make half of the samples a blend of two images.", fork="alexeyab")
    cutmix: bool = flag(False, "Classifiers: paste in a part of another image.", fork="alexeyab")
    blur: int = integer(0, "Blur some images: 1 for the background only, or a kernel size.", fork="alexeyab")
    gaussian_noise: float = real(
        0.0, "Add noise of this σ, in byte units, to half.", least=0, fork="alexeyab"
    )
    track: bool = flag(False, "A detector trains on runs of `time_steps` frames of a clip.", fork="alexeyab")
    augment_speed: int = integer(2, "With `track`, play a run at up to this speed.", fork="alexeyab")
    sequential_subdivisions: int = integer(
        0, "With `track`, a run lasts `subdivisions` ÷ this iterations. Unset, it lasts one.", fork="alexeyab"
    )
    label_smooth_eps: float = real(
        0.0, "Classifiers: smooth the targets by this.", least=0, most=1, fork="alexeyab"
    )
    ema_alpha: float = real(0.0, "Keep a moving average of the weights.", least=0, most=1, fork="alexeyab")
    max_chart_loss: float = real(20.0, "The top of the loss chart.", least=1e-6, fork="alexeyab")


class Seeing(Keyed):
    """How an image reaches the network, and how its boxes are sifted. The defaults are darknet's ways."""

    letter_box: bool | None = flag(None, "Keep a detector's input in proportion.", fork="alexeyab")
    letter_box_grey: float = real(
        DARKNETS_MANNER.grey, "pydn's own: the grey around a letterboxed image, of 255.", least=0, most=255
    )
    letter_box_corner: bool = flag(False, "pydn's own: put a letterboxed image at the top left.")
    classifier_fit: Mode = choice(
        lambda dialect: dialect.classifier_fit,
        ("crop", "letterbox"),
        "pydn's own: a classifier sees the middle of an image, or all of it on grey.",
    )
    interpolation: str = choice(
        DARKNETS_MANNER.interpolation,
        INTERPOLATIONS,
        "pydn's own: resize as darknet does, as OpenCV does (`linear`), or as Pillow does (`antialiased`).",
    )
    nms: float = real(
        DARKNETS_NMS, "pydn's own: the NMS threshold, if none is asked for; 0 keeps all.", least=0, most=1
    )
    nms_classes: str = choice(
        "all",
        ("all", "best", "agnostic"),
        "pydn's own: a box stands for all its classes, or for its best one. With `agnostic` that also "
        "suppresses boxes of other classes.",
    )
    clip_boxes: bool = flag(False, "pydn's own: cut boxes to the image, after NMS.")

    @property
    def manner(self) -> Manner:
        return Manner(self.interpolation, self.letter_box_grey, self.letter_box_corner)


class Settings(Seeing, Updates, Schedule, Augmentation):
    """The input's shape and how to train. It must be the first section."""

    width: int = integer(0, "The input image's width.")
    height: int = integer(0, "Its height.")
    channels: int = integer(0, "Its channels: 3 for colour, 1 for grey.")
    inputs: int = integer(0, "The input's size, if it is not an image.")
    time_steps: int = integer(1, "The length of the sequences that recurrent layers train on.", least=1)
    license: str | None = string(None, "pydn's own: the terms of the weights, which an export repeats.")

    ignored: ClassVar = {
        **dict.fromkeys(
            (
                "adversarial_lr",
                "attention",
                "badlabels_rejection_percentage",
                "contrastive",
                "contrastive_color",
                "contrastive_jit_flip",
                "equidistant_point",
                "num_sigmas_reject_badlabels",
                "unsupervised",
                "weights_reject_freq",
            ),
            "pydn does not have this experimental training feature",
        ),
        "seq_scales": "pydn keeps the length of its runs of frames constant",
        **dict.fromkeys(
            (
                "dynamic_minibatch",
                "loss_scale",
                "optimized_memory",
                "use_cuda_graph",
                "workspace_size_limit_mb",
            ),
            "it tunes darknet's GPU code",
        ),
        "notruth": "it does nothing in darknet's main commands either",
        "show_receptive_field": "pydn does not print receptive fields",
        "try_fix_nan": "pydn stops at a NaN and keeps the last good weights",
    }

    def input_shape(self, size: tuple[int, int] | None = None) -> Shape:
        """With `size`, a (width, height), in place of the cfg's own."""
        width, height = size or (self.width, self.height)
        if width and height and self.channels:
            return Shape(height, width, self.channels)
        if self.inputs and not size:
            return Shape.vector(self.inputs)
        if self.inputs:
            raise self.section.error(
                f"this network takes {self.inputs} values, so it has no width or height to set"
            )
        unset = next(
            key for key, value in (("width", width), ("height", height), ("channels", 0)) if not value
        )
        fix = "Set width, height and channels for images, or inputs for anything else."
        raise self.section.error(f"[net] needs a positive {unset}", key=unset, fix=fix)

    @property
    def rows(self) -> int:
        """In one update, as darknet counts them: the remainder of `batch` over `subdivisions` is lost."""
        return (self.batch - self.batch % self.subdivisions or self.batch) * self.time_steps

    @property
    def run_updates(self) -> int:
        """With `track`, the updates that one run of frames lasts."""
        return max(self.subdivisions // (self.sequential_subdivisions or self.subdivisions), 1)
