"""`load`, which makes a `Network` of what a user names."""

from collections.abc import Iterable, Sequence

from pydn.api import checks
from pydn.api.network import Network
from pydn.backends.fork_safety import delaying_forks
from pydn.files.reading import PathLike
from pydn.formats.dialect import dialect_named
from pydn.models.choice import model_named
from pydn.models.finding import find_file
from pydn.tasks.model import Options, load_model
from pydn.vision.images import ImageReader


@delaying_forks()
def load(
    cfg: PathLike,
    weights: PathLike | None = None,
    *,
    names: Sequence[str] | PathLike | None = None,
    size: tuple[int, int] | None = None,
    device: str = "auto",
    dialect: str | None = None,
    seed: int | None = None,
    force: bool = False,
    half: bool = False,
    int8: bool = False,
    threads: int | None = None,
    darknet_pixels: bool = False,
) -> Network:
    """Load a darknet model, or an ONNX file.

    Args:
        cfg: A cfg file. Or its path without the suffix, a project's folder, a weights file that is called
            after its cfg, an ONNX file, or a name that `pydn models` lists: these bring their weights.
        weights: A weights file. Layers that it lacks, or all without it, are initialised for training.
            Until it is trained, such a network refuses to `detect` or `classify`.
        names: The class names, or a file of them. By default they are looked for beside the cfg.
        size: The input's (width, height), in place of the cfg's.
        device: "auto", "cpu", "cuda", or "numpy" for the reference backend.
        dialect: "alexeyab" or "pjreddie". By default it is detected.
        seed: Makes the initial weights and training repeatable.
        force: Accept a weights file that is longer than the cfg needs.
        half: Multiply in 16 bits: float16 on an older GPU, bfloat16 on a CPU that has it.
        int8: Multiply in 8 bits on a CPU: faster, and a little less exact.
        threads: CPU threads, if not one for each core.
        darknet_pixels: Read images as darknet does: cut 16 bits to 8, and drop transparency.
    """
    asked_dialect = None if dialect is None else dialect_named(dialect)
    hardware = checks.hardware(device, half, threads, int8)
    options = Options(hardware, checks.size(size), asked_dialect, force, ImageReader(darknet_pixels))
    seed = checks.whole_or_none(seed, "seed", 0)
    named_weights = None if weights is None else checks.path(weights, "weights")
    files = model_named(checks.path(cfg, "cfg"), named_weights)

    given_names = None
    if isinstance(names, Iterable) and not isinstance(names, str):
        given_names = list(names)
    elif names is not None:
        files = files._replace(names=find_file(checks.path(names, "names")))
    model = load_model(files, options, seed=seed)
    model.given_names = given_names
    if (names is not None or files.names) and model.has_classes:
        model.names  # noqa: B018 (the wrong number of names should fail now, not at the first image)
    return Network(model)
