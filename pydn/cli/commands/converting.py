"""`export` and `import`."""

from collections.abc import Sequence
from pathlib import Path

from pydn.cli.support import console
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import command, option, switch
from pydn.cli.support.loading import loading_flags
from pydn.errors import PydnError
from pydn.models.imports import import_model
from pydn.tasks.export import export as export_model
from pydn.tasks.model import Options
from pydn.tasks.weights import load_on_host


@command(
    "export", switch("-decode", "Give a detector's boxes and scores, not its heads' outputs."), loading_flags
)
def export(words: Sequence[str], options: Options, decode: bool) -> None:
    """[DATA] MODEL [WEIGHTS] OUT.onnx

    Write a model as an ONNX file.

    Its input is any number of RGB images from 0 to 1, as (batch, channels, height, width).
    """
    targets = [word for word in words if word.lower().endswith(".onnx")]
    if not targets:
        raise PydnError(
            "name one .onnx file to write",
            fix="For example: pydn export yolov4-tiny out.onnx",
        )
    others = list(words)
    others.remove(targets[-1])  # an earlier one is the model
    files = Arguments.alone(others).files()
    out = Path(targets[-1])
    export_model(load_on_host(files, options), out, decode)
    console.result(str(out))


@command(
    "import",
    option("-out STEM", str, "The files' path without a suffix, or a folder for them."),
    switch("-force", "Move files that are there already out of the way."),
)
def import_(words: Sequence[str], out: str | None, force: bool) -> None:
    """SOURCE

    Convert an ONNX model, or a timm ResNet or EfficientNet, to a cfg, weights and names.

    SOURCE is an .onnx file. For timm it is a name on the Hugging Face hub, such as timm/resnet18.a1_in1k, or
    a safetensors file, or a folder that holds model.safetensors.
    """
    if len(words) != 1:
        raise PydnError("name one model to import", fix="For example: pydn import best.onnx")
    console.results(map(str, import_model(words[0], out, force)))
