"""A model as timm saves it: a safetensors file, and a config.json that says how to feed it."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pydn.errors import PydnError
from pydn.files.reading import reading
from pydn.files.text import read_lines, refuse_web_page
from pydn.models.importers.imported import IMAGENET_MEAN, IMAGENET_STD, HostArray
from pydn.models.importers.timm.builder import SUPPORTED, Builder
from pydn.models.importers.timm.efficientnet import EfficientNet
from pydn.models.importers.timm.resnet import ResNet

CONFIG = "config.json"
TENSORS = "model.safetensors"


@dataclass(frozen=True)
class Config:
    """A model's family, how it is fed, and its classes. The defaults are timm's for an ImageNet ResNet."""

    builder: type[Builder] = ResNet
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
    height: int = 224
    width: int = 224
    names: tuple[str, ...] = ()


def read_config(path: Path) -> Config:
    """Read a config.json. An architecture that cannot be imported is refused before any download."""
    text = "\n".join(line.text for line in read_lines(path, "timm's config.json"))
    try:
        document = json.loads(text)
        architecture = str(document["architecture"])
        config = _config(document, document.get("pretrained_cfg", document))
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
        detail = f"it has no {error}" if isinstance(error, KeyError) else error
        raise PydnError(f"this is not the config.json of a timm model ({detail})", path=path) from None
    builders = [one for one in (ResNet, EfficientNet) if re.fullmatch(one.architectures, architecture)]
    if not builders:
        raise PydnError(f"the architecture {architecture} cannot be imported", fix=SUPPORTED)
    if changed := _changes(document):
        raise PydnError(f"this {architecture} has its own {changed[0]}, so it cannot be imported", path=path)
    return replace(config, builder=builders[0])


def _config(document: dict[str, Any], feeding: dict[str, Any]) -> Config:
    mean, std = (tuple(map(float, feeding.get(key, getattr(Config, key)))) for key in ("mean", "std"))
    channels, height, width = map(int, feeding.get("input_size", (len(mean), Config.height, Config.width)))
    if not (len(mean) == len(std) == channels and min(*std, height, width) > 0 and np.isfinite(mean).all()):
        raise ValueError("its mean, std and input_size do not make sense together")
    names = tuple(" ".join(str(name).split()) for name in document.get("label_names") or ())
    return Config(mean=mean, std=std, height=height, width=width, names=names)


def _changes(document: dict[str, Any]) -> list[str]:
    """The settings that may make a model compute something else than its architecture's name says."""
    pooling = [] if document.get("global_pool", "avg") == "avg" else ["global_pool"]
    harmless = ("num_classes", "in_chans", "drop_rate", "drop_path_rate", "drop_block_rate", "zero_init_last")
    return pooling + [key for key in document.get("model_args") or () if key not in harmless]


def read_tensors(path: Path, prefix: str) -> dict[str, HostArray]:
    """Read the tensors whose names start with `prefix`, which is left off."""
    from safetensors import SafetensorError, safe_open

    kind = "a safetensors file"
    with reading(path, kind) as file:
        refuse_web_page(file.read(4096), path, kind)
    try:
        with safe_open(path, "numpy") as tensors:
            names = (name for name in tensors.keys() if name.startswith(prefix))  # noqa: SIM118
            return {name.removeprefix(prefix): tensors.get_tensor(name).astype(np.float32) for name in names}
    except SafetensorError as error:
        fix = "PyTorch's own files are pickles, which pydn never opens: save the model with safetensors."
        raise PydnError(f"this is not {kind}, or it is cut short ({error})", path=path, fix=fix) from None
    except (TypeError, AttributeError):
        fix = "Save the model as float32 or float16."
        raise PydnError("these tensors are of a type that NumPy does not have", path=path, fix=fix) from None
