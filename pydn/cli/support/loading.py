"""The flags that every command with a network has."""

import logging

import click

from pydn.backends.cores import MAX_THREADS
from pydn.backends.cuda.cards import find_cards
from pydn.backends.devices import DEVICES
from pydn.backends.precision import Rounding
from pydn.cli.support.flags import gathered, option, size_flags, switch
from pydn.errors import PydnError
from pydn.formats.dialect import DIALECTS
from pydn.network.graph import size_of
from pydn.tasks.devices import Hardware
from pydn.tasks.model import Options
from pydn.vision.images import ImageReader

log = logging.getLogger(__name__)


def _options(
    width: int | None,
    height: int | None,
    dialect: str | None,
    device: str,
    threads: int | None,
    nogpu: bool,
    card: int | None,
    half: bool,
    int8: bool,
    darknet_pixels: bool,
    force: bool,
) -> Options:
    device = _device(device, nogpu, card)
    hardware = Hardware(device, card if device == "cuda" else None, Rounding.of(half, int8), threads)
    reader = ImageReader(darknet_pixels)
    return Options(hardware, size_of(width, height), DIALECTS.get(dialect or ""), force, reader)


def _device(device: str, nogpu: bool, card: int | None) -> str:
    """The device that the flags ask for. As in darknet, a negative card declines the GPU."""
    declines_gpu = nogpu or (card is not None and card < 0) or device in ("cpu", "numpy")
    if not declines_gpu:
        picks_card = card is not None and (device == "cuda" or has_gpu("-i"))
        return "cuda" if picks_card else device
    if device == "cuda":
        flag = "-nogpu" if nogpu else f"-i {card}"
        raise PydnError(f"{flag} and -device cuda contradict each other")
    if card is not None and card >= 0:
        log.warning("-i is ignored: another flag declines the GPU.")
    return "cpu" if device == "auto" else device


def has_gpu(flag: str) -> bool:
    """Whether there is a GPU for `flag` to pick. If not, it is ignored, as in darknet's CPU build."""
    try:
        return bool(find_cards())
    except PydnError as error:
        log.warning("%s is ignored, since %s.", flag, error.cause)
        return False


dialect_flag = option(
    "-dialect", click.Choice(list(DIALECTS), False), "Which darknet to follow, if not the detected one."
)
loading_flags = gathered(
    "options",
    _options,
    size_flags("the cfg's"),
    dialect_flag,
    option("-device", click.Choice(DEVICES, False), "Where to compute.", "auto"),
    option("-threads N", click.IntRange(1, MAX_THREADS), "CPU threads, if not one for each core."),
    switch("-nogpu", "Never use a GPU."),
    option("-i N", int, "Use this GPU, counting from 0.", parameter="card"),
    switch("-half", "Multiply in 16 bits: float16 on an older GPU, bfloat16 on a CPU that has it."),
    switch("-int8", "Multiply in 8 bits on a CPU: faster, and a little less exact. Not for training."),
    switch("-darknet_pixels", "Read images as darknet does: cut 16 bits to 8, and drop transparency."),
    switch("-force", "Load weights that are longer than the cfg needs; overwrite inputs."),
)


def _letterbox(letter_box: bool, stretch: bool) -> bool | None:
    """Whether the flags ask to keep an image in proportion, or None to let the model decide."""
    if letter_box and stretch:
        raise PydnError("-letter_box and -stretch contradict each other")
    return letter_box if letter_box or stretch else None


letterbox_flags = gathered(
    "letterbox",
    _letterbox,
    switch("-letter_box", "Keep the image in proportion, whatever the model's dialect."),
    switch("-stretch", "Stretch it to the network's size."),
)
layers_flag = switch("-benchmark_layers", "Also time each layer.")
