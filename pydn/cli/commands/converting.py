"""`export` and `import`."""

from collections.abc import Sequence
from pathlib import Path

import click

from pydn.cli.support import console
from pydn.cli.support.arguments import Arguments
from pydn.cli.support.flags import (
    FRACTION,
    POSITIVE,
    combined,
    command,
    gathered,
    ignored,
    option,
    size_flags,
    switch,
)
from pydn.cli.support.loading import dialect_flag
from pydn.errors import PydnError
from pydn.formats.dialect import DIALECTS
from pydn.models.imports import import_model
from pydn.network.export.layouts import LAYOUTS
from pydn.network.graph import size_of
from pydn.tasks.export import ExportSettings
from pydn.tasks.export import export as export_model
from pydn.tasks.model import Options
from pydn.tasks.weights import load_on_host


def _on_host(width: int | None, height: int | None, dialect: str | None, force: bool) -> Options:
    return Options(size=size_of(width, height), dialect=DIALECTS.get(dialect or ""), force=force)


_export_flags = combined(
    gathered(
        "settings",
        ExportSettings,
        option(
            "-for", click.Choice(list(LAYOUTS), False), "The program that is to read it.", parameter="for_"
        ),
        switch("-nms", "Give the best 300 boxes that pass the threshold and NMS."),
        switch("-decode", "Give all boxes and scores, in pydn's own layout."),
        option("-thresh X", FRACTION, "The file's threshold, if not the model's own."),
        switch("-half", "Store the weights in float16, which halves the file."),
        option("-batch N", POSITIVE, "Take exactly N images.  [default: any number; 1 for ultralytics]"),
    ),
    gathered(
        "options",
        _on_host,
        size_flags("the cfg's"),
        dialect_flag,
        switch("-force", "Load weights that are longer than the cfg needs; overwrite inputs."),
    ),
    ignored("an export runs nothing", "-device D, -threads N, -darknet_pixels"),
    ignored("the file has floats. pydn rounds to 8 bits as it runs, with this flag", "-int8"),
)


@command("export", _export_flags)
def export(words: Sequence[str], options: Options, settings: ExportSettings) -> None:
    """[DATA] MODEL [WEIGHTS] OUT.onnx

    Write a model as an ONNX file, and its class names beside it.

    The input is RGB from 0 to 1, as (batch, channels, height, width). Without -for, -nms or -decode, a
    detector gives its heads' outputs. Frigate and most apps read `-for ultralytics`.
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
    export_model(load_on_host(files, options), out, settings)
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
