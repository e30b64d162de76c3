"""`pydn nightmare`."""

import logging
import secrets
from collections.abc import Sequence
from contextlib import nullcontext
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
from pydn.files.writing import Guard, make_folder
from pydn.formats.checkpoint_names import base_name
from pydn.models.files import ModelFiles
from pydn.models.finding import bundled_model, find_file
from pydn.tasks.model import Options, load_model
from pydn.tasks.nightmare.dream import pictures
from pydn.tasks.nightmare.film import moves, rounds_writer
from pydn.tasks.nightmare.settings import LIMITS, STARTERS_DREAM, dream_for
from pydn.vision.images import write_image

log = logging.getLogger(__name__)

_PASSES_IN_A_STEP = 4  # roughly: forwards and back, on a picture of twice the network's size


def _setting(usage: str, help: str) -> Decorator:
    name = usage.split()[0].lstrip("-").replace("lambda", "lambda_")
    least, most = LIMITS[name]
    kind = click.IntRange(least, int(most)) if isinstance(least, int) else Number(least, most)
    return option(usage, kind, help, parameter=name)


_flags = combined(
    _setting("-rounds N", "Pictures to make, each from the last.  [default: 1]"),
    _setting("-iters N", "Steps in a round.  [default: 10; bundled 24; -reconstruct 50]"),
    _setting("-rate X", "The size of a step.  [default: 0.04; bundled 0.036]"),
    _setting("-range N", "Draw on this many layers around LAYER.  [default: 1; bundled 2]"),
    _setting("-octaves N", "Draw on this many scales.  [default: 4; bundled 3]"),
    _setting("-thresh X", "Boost features this many σ above the mean.  [default: 1]"),
    option("-norm 0|1", click.BOOL, "Make every step the same size.  [default: 1]"),
    _setting("-zoom X", "Between rounds, keep this share of each side."),
    _setting("-rotate X", "Between rounds, turn by this many radians."),
    switch("-reconstruct", "Rebuild the image from noise and the layer's output alone."),
    _setting("-momentum X", "Of -reconstruct.  [default: 0.9]"),
    _setting("-lambda X", "Its smoothing.  [default: 0.01]"),
    _setting("-smooth N", "That smoothing's radius.  [default: 1]"),
    option("-prefix DIR", Path, "Write the pictures into this folder."),
    option("-out FILE", str, "Also write the rounds as X.mp4 or X.gif, or the last as X.jpg or X.png."),
    option("-srand N", SEED, "Repeat a run."),
    loading_flags,
    ignored("nightmare opens no window", "-dont_show"),
)


@command("nightmare", _flags)
def nightmare(
    words: Sequence[str],
    options: Options,
    prefix: Path | None,
    out: str | None,
    srand: int | None,
    **flags: Any,
) -> int:
    """[MODEL [WEIGHTS]] IMAGE [LAYER]

    Make a network dream on a picture.

    With a model this is darknet's algorithm. Without one it is the bundled starter, with defaults of its own.
    """
    named, source, layer = _sort(words)
    files = named or bundled_model()
    image = options.reader.read(source)
    guard = Guard(source, *files.paths, force=options.force)
    film = None if out is None else guard.check(output_file(out))
    if options.size:
        log.warning("-width and -height do not size the picture: it keeps the image's size.")
    steps = (flags["rounds"] or 1) * (flags["iters"] or STARTERS_DREAM.iters)
    model = load_model(files, options, passes=_PASSES_IN_A_STEP * steps)
    settings = dream_for(model, as_starter=not named, layer=layer, **flags)
    seeds = (srand, options.conventions.dream_seed, secrets.randbelow(10**6))  # short enough to type
    seed = next(seed for seed in seeds if seed is not None)
    log.info("Layer %d, -srand %d.", settings.layer, seed)

    rounds = pictures(model.network, image, settings, seed, partial(_show_progress, settings.iters))
    stem = (prefix or Path()) / f"{base_name(source)}_{base_name(files.cfg)}_{settings.layer}"
    make_folder(stem.parent)
    with rounds_writer(film) if film else nullcontext() as add_to_film:
        if film and moves(film) and settings.rounds == 1:
            log.warning("A video has a frame for each round: try -rounds 30 -zoom 0.97.")
        for number, picture in enumerate(rounds):
            name = f"{stem}_{number:06}"
            write_image(guard.check(Path(f"{name}.jpg")), picture)
            if add_to_film:
                add_to_film(picture)
            console.result(f"{number} {name}")
    return 0


def _sort(words: Sequence[str]) -> tuple[ModelFiles | None, Path, int | None]:
    """The model if one is named, the image, and the layer if one is given."""
    numbers = [word for word in words if word.removeprefix("-").isdecimal()]
    arguments = Arguments.sort([word for word in words if word not in numbers])
    if len(arguments.rest) != 1 or len(numbers) > 1:
        given = ", ".join(numbers if len(numbers) > 1 else arguments.rest) or "no image"
        fix = "For example: pydn nightmare data/cat.jpg -prefix out"
        raise PydnError(f"nightmare takes one image and at most one layer, but got {given}", fix=fix)
    files = arguments.files() if arguments.model or arguments.weights else None
    return files, find_file(arguments.rest[0]), int(numbers[0]) if numbers else None


def _show_progress(iterations: int, iteration: int) -> None:
    start = "Iteration: " if iteration == 0 else ""
    end = "done\n" if iteration == iterations - 1 else ""
    console.say_part(f"{start}{iteration}, {end}")
