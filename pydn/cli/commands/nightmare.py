"""`pydn nightmare`."""

import logging
import math
import secrets
from collections.abc import Sequence
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click

from pydn.cli.support import console
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import SEED, Decorator, Number, combined, command, ignored, option, switch
from pydn.cli.support.loading import loading_flags
from pydn.cli.support.outputs import output_file
from pydn.errors import PydnError
from pydn.files.kinds import is_video
from pydn.files.names import class_file_names
from pydn.files.reading import exists
from pydn.files.writing import Guard, make_folder
from pydn.formats.checkpoint_names import base_name
from pydn.models.files import ModelFiles
from pydn.models.finding import bundled_model, find_file
from pydn.tasks.model import Model, Options, load_model
from pydn.tasks.nightmare.dream import dream
from pydn.tasks.nightmare.film import moves
from pydn.tasks.nightmare.settings import ALGORITHMS, LIMITS, USUAL_ITERS, Dream, dream_for
from pydn.video.capture import open_video
from pydn.vision.images import ByteImage, write_image

log = logging.getLogger(__name__)

_PASSES_IN_A_STEP = 4  # roughly: forwards and back, on a picture of twice the network's size


def _setting(usage: str, help: str) -> Decorator:
    name = usage.split()[0].lstrip("-").replace("lambda", "lambda_")
    least, most = LIMITS[name]
    kind = click.IntRange(least, int(most)) if isinstance(least, int) else Number(least, most)
    return option(usage, kind, help, parameter=name)


_flags = combined(
    option("-guide IMAGE", str, "Dream of what this image shows."),
    _setting("-channel N", "Dream of what one channel of the layer looks for."),
    option("-class NAME", str, "Dream of one of the model's classes.", parameter="class_"),
    switch("-sheet", "Make one picture of what each layer dreams, or each channel of LAYER."),
    _setting("-cells N", "The most dreams on a sheet."),
    option("-algorithm", click.Choice(ALGORITHMS, False), "darknet's goes with CFG WEIGHTS IMAGE LAYER."),
    _setting("-rounds N", "Pictures to make, each from the last.  [default: 1]"),
    _setting("-iters N", "Steps in a round.  [default: 32; -class 80; -reconstruct 50; darknet 10]"),
    _setting("-rate X", "The size of a step.  [default: 0.05; -reconstruct and darknet 0.04]"),
    _setting("-range N", "Draw on this many layers around LAYER.  [default: 2; darknet 1]"),
    _setting("-octaves N", "Draw on this many scales.  [default: 3; darknet 4]"),
    _setting("-thresh X", "Boost features this many σ above the mean.  [default: 1]"),
    option("-norm 0|1", click.BOOL, "Make every step the same size.  [default: 1]"),
    _setting("-zoom X", "Between rounds, keep this share of each side."),
    _setting("-rotate X", "Between rounds, turn by this many radians."),
    switch("-reconstruct", "Rebuild the image from noise and the layer's output alone."),
    _setting("-momentum X", "Of -reconstruct.  [default: 0.9]"),
    _setting("-lambda X", "Its smoothing.  [default: 0.01]"),
    _setting("-smooth N", "That smoothing's radius.  [default: 1]"),
    option("-out FILE", str, "Write the rounds as X.mp4 or X.gif, or the last as X.jpg or X.png."),
    _setting("-fps X", "Frames in a second of X.mp4 or X.gif.  [default: 10, or a video's own]"),
    option("-prefix DIR", Path, "Write a JPEG of each round or frame into this folder."),
    option("-srand N", SEED, "Repeat a run."),
    loading_flags,
    ignored("nightmare opens no window", "-dont_show"),
)


@command("nightmare", _flags)
def nightmare(
    words: Sequence[str],
    options: Options,
    guide: str | None,
    prefix: Path | None,
    out: str | None,
    srand: int | None,
    **flags: Any,
) -> int:
    """[MODEL [WEIGHTS]] [IMAGE | VIDEO] [LAYER]

    Make a network dream on a picture or a video.

    With no model it is the bundled starter. With -guide, -channel, -class or -sheet it needs no image.
    """
    needs_image = not (guide or flags["class_"] or flags["sheet"]) and flags["channel"] is None
    files, word, layer = _sort(words, needs_image)
    source = None if word is None else find_file(word)
    guide_file = None if guide is None else find_file(guide)
    guard = Guard(source, guide_file, *files.paths, force=options.force)
    video_name = word if word and is_video(word) else None
    image = options.reader.read(source) if source and not video_name else None
    guide_image = options.reader.read(guide_file) if guide_file else None
    if options.size and source:
        log.warning("-width and -height do not size the picture: it keeps the image's size.")

    steps = (flags["rounds"] or 1) * (flags["iters"] or USUAL_ITERS)
    passes = math.inf if video_name or flags["sheet"] else _PASSES_IN_A_STEP * steps
    model = load_model(files, options, passes=passes)
    settings = dream_for(model, on_video=bool(video_name), layer=layer, guide=guide_image, **flags)
    seeds = (srand, options.conventions.dream_seed, secrets.randbelow(10**6))  # short enough to type
    seed = next(seed for seed in seeds if seed is not None)
    log.info("%s, -srand %d.", _described(model, settings), seed)

    stem = (prefix or Path()) / _stem(source, guide_file, model, settings)
    file = _output(out, stem, settings, bool(video_name))
    if file:
        guard.check(file)
    writes_rounds = not settings.sheet and (prefix is not None or file is None or not moves(file))
    make_folder(stem.parent)

    video = open_video(video_name, options.reader, with_sound=not settings.fps) if video_name else None
    with closing(video) if video else nullcontext():
        on_picture = partial(_save_round, stem, guard) if writes_rounds else None
        dream(
            model.network, video or image, settings, seed, file, partial(_count, settings.iters), on_picture
        )
    if not writes_rounds:
        console.result(str(file))
    if video and video.damage:
        console.fail(video.damage)
    return 0


def _sort(words: Sequence[str], needs_image: bool) -> tuple[ModelFiles, str | None, int | None]:
    """The model, the image or the video if one is named, and the layer if one is given."""
    numbers = [word for word in words if word.removeprefix("-").isdecimal()]
    arguments = Arguments.sort([word for word in words if word not in numbers])
    images = arguments.rest
    if len(images) > 1 or len(numbers) > 1 or (needs_image and not images):
        given = ", ".join(numbers if len(numbers) > 1 else images) or "no image"
        fix = "For example: pydn nightmare data/cat.jpg"
        raise PydnError(f"nightmare takes one image and at most one layer, but got {given}", fix=fix)
    files = bundled_model() if arguments.names_no_model else arguments.files()
    image = images[0] if images else None
    layer = int(numbers[0]) if numbers else None
    return files, image, layer


def _described(model: Model, settings: Dream) -> str:
    """What is dreamt of, and how."""
    if settings.class_id is not None:
        aim = f"Class {model.names[settings.class_id]}"
    elif settings.sheet and settings.channel is None:
        aim = "Each layer"
    else:
        aim = f"Layer {settings.layer}"
    return aim if settings.reconstruct else f"{aim}, -algorithm {settings.algorithm}"


def _stem(source: Path | None, guide: Path | None, model: Model, settings: Dream) -> str:
    """darknet's IMAGE_CFG_LAYER. Dreams of other classes, channels or guides get other names."""
    parts = [base_name(source)] if source and exists(source) else []  # a stream's URL may hold a password
    parts.append(base_name(model.files.named))
    if settings.class_id is not None:
        parts.append(class_file_names(model.names)[settings.class_id])
    elif settings.channel is not None:
        parts.append(f"{settings.layer}_channel{settings.channel}")
    elif not settings.sheet:
        parts.append(str(settings.layer))
    if guide:
        parts.append(base_name(guide))
    return "_".join(parts)


def _output(out: str | None, stem: Path, settings: Dream, on_video: bool) -> Path | None:
    """The one file that holds the dream. A video and a sheet always have one."""
    if out is not None:
        return output_file(out)
    if settings.sheet:
        return Path(f"{stem}_sheet.jpg")
    return Path(f"{stem}.mp4") if on_video else None


def _save_round(stem: Path, guard: Guard, number: int, picture: ByteImage) -> None:
    """Write a round under darknet's name for it, and print darknet's line."""
    name = f"{stem}_{number:06}"
    write_image(guard.check(Path(f"{name}.jpg")), picture)
    console.result(f"{number} {name}")


def _count(iterations: int, iteration: int) -> None:
    """Write darknet's line of progress."""
    start = "Iteration: " if iteration == 0 else ""
    end = "done\n" if iteration == iterations - 1 else ""
    console.say_part(f"{start}{iteration}, {end}")
