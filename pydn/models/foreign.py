"""Recognising the model files of other programs, so that none is taken for an image or for weights."""

from pathlib import Path

from pydn.errors import PydnError, quoted
from pydn.files.kinds import Kind, kind_of
from pydn.vision.images import is_image

_SUFFIXES = {
    "PyTorch": (".pt", ".pth", ".pt2", ".ckpt", ".torchscript"),
    "ONNX": (".onnx",),
    "ORT": (".ort",),
    "TensorRT": (".engine", ".trt", ".plan"),
    "TensorFlow": (".pb", ".tflite"),
    "Keras": (".h5", ".keras"),
    "Core ML": (".mlmodel", ".mlpackage"),
    "Caffe": (".caffemodel", ".prototxt"),
    "PaddlePaddle": (".pdmodel", ".pdparams", ".pdiparams"),
    "ncnn": (".param",),
    "RKNN": (".rknn",),
    "Hailo": (".hef",),
    "safetensors": (".safetensors",),
}
_FORMATS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes}
_OTHER_SUFFIXES = (".json", ".csv", ".txt", ".npy", ".npz", ".zip")


def foreign_format(path: Path) -> str | None:
    """The other program's format that a file's suffix stands for, if any."""
    return _FORMATS.get(path.suffix.lower())


def is_onnx(path: Path) -> bool:
    return foreign_format(path) == "ONNX"


def check_weights_name(path: Path) -> None:
    """Raise an error if darknet's weights are to be written under a name that promises something else."""
    is_other = foreign_format(path) or path.suffix.lower() in _OTHER_SUFFIXES or is_image(path)
    if is_other or kind_of(path) not in (None, Kind.WEIGHTS):
        fix = "End it with .weights. `pydn export` writes ONNX."
        raise PydnError("the weights to write need another name", path=path, fix=fix)


def refuse_foreign(path: Path) -> None:
    """Raise an error if a file is another program's model. It is never opened."""
    name = foreign_format(path)
    if name is None:
        return
    if name == "ONNX":
        raise PydnError("an ONNX file is a whole model", path=path, fix="Name it alone, in place of the cfg.")
    fix = (
        "Name an ONNX file, a cfg and its weights, a project, or one of the models that `pydn models` lists."
    )
    if path.suffix.lower() == ".pt":
        fix = f"Export it with `yolo export model={quoted(path)} format=onnx`, and name the .onnx file."
    elif name == "safetensors":
        fix = "`pydn import` converts a timm ResNet or EfficientNet."
    raise PydnError(f"this is a model in the {name} format, which pydn does not run", path=path, fix=fix)
