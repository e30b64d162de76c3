"""What a file's metadata says of its model, and what pydn's own exports say there.

All of it is a stranger's text on its way into a cfg, so only known keys are taken, each as one line.
"""

import ast
import json
import re
from collections.abc import Mapping
from typing import Any

from pydn.layers.base import Layer
from pydn.layers.heads.box_head import BoxHead
from pydn.layers.heads.region import Region
from pydn.layers.registry import layer_classes
from pydn.models.importers.imported import CfgLayer
from pydn.models.importers.onnx.shapes import unsupported
from pydn.network.graph import Graph
from pydn.network.settings import Seeing

_DETECTING = ("detector", "detect")  # as pydn and Ultralytics call the task
# An export spells these out for other programs. A cfg leaves them out, as darknet's own do.
_DARKNETS_WAYS = {key: str(Seeing.keys[key].default) for key in ("interpolation", "letter_box_grey", "nms")}
_NMS_KEYS = ("nms_kind", "beta_nms")
_LONGEST_LICENSE = 300
_LONGEST_LITERAL = 2**20  # Python's parser takes a hundred times a text's size

Metadata = Mapping[str, str]


def exported_metadata(graph: Graph) -> dict[str, str]:
    """What pydn needs in order to read its own export again: the keys that the graph does not show."""
    metadata = _written(graph.settings.section.options, (*Seeing.keys, "license"))
    metadata["interpolation"] = graph.settings.interpolation
    if graph.detectors:
        metadata |= {
            "nms": f"{graph.settings.nms:g}",
            "letter_box_grey": f"{graph.settings.letter_box_grey:g}",
        }
        heads = list(map(_described, graph.detectors))
        metadata |= {"heads": json.dumps(heads), **_written(graph.detectors[-1].section.options, _NMS_KEYS)}
    return metadata


def is_pydns(metadata: Metadata) -> bool:
    """Whether a model is one of pydn's exports, which say how they are fed."""
    return "fit" in metadata and metadata.get("task") in (*_DETECTING, "classifier", "classify")


def own_seeing(metadata: Metadata) -> dict[str, object]:
    """The keys of [net] that say how the model in one of pydn's exports sees."""
    given = _taken(metadata, tuple(Seeing.keys))
    keys = {key: value for key, value in given.items() if value != _DARKNETS_WAYS.get(key)}
    if metadata["fit"] == "letterbox":  # by a key, or by its dialect
        keys |= {"letter_box": 1} if metadata["task"] in _DETECTING else {"classifier_fit": "letterbox"}
    return keys


def own_nms_keys(metadata: Metadata) -> dict[str, object]:
    """The keys of [yolo] that say how the model in one of pydn's exports measures overlap."""
    return {key: value for key, value in _taken(metadata, _NMS_KEYS).items() if value != "default"}


def described_heads(metadata: Metadata) -> list[CfgLayer]:
    """The heads that one of pydn's exports describes."""
    heads = []
    for head in _literal(metadata.get("heads")) or ():
        section = _one_line(head["section"]).lower()
        kind = layer_classes().get(section, Layer)
        if not issubclass(kind, BoxHead):
            raise unsupported(f"a [{section[:40]}] head")
        if lacking := head.get("lacks"):
            raise unsupported(f"a [{section}] head with {_one_line(lacking)[:40]} in ONNX form")
        heads.append(CfgLayer(section, _taken(head, _head_keys(kind))))
    return heads


def threshold(metadata: Metadata) -> float | None:
    """The score that an object must exceed, if the file gives one."""
    match _literal(metadata.get("thresh")):
        case int(thresh) | float(thresh) if 0 <= thresh <= 1:
            return float(thresh)
    return None


def class_names(metadata: Metadata) -> list[str]:
    """The names, from a list or from a mapping of class numbers. There are none if they make no sense."""
    names = _literal(metadata.get("names"))
    if isinstance(names, dict):
        by_number = {str(number): name for number, name in names.items()}
        names = [by_number.get(str(number), "") for number in range(len(names))]
    if not isinstance(names, list):
        return []
    return [_one_line(name) or str(number) for number, name in enumerate(names)]


def image_sides(metadata: Metadata) -> tuple[int, int] | None:
    """The height and the width that a model with dynamic axes was made for."""
    match _literal(metadata.get("imgsz")):
        case [int(height), int(width)] if min(height, width) > 0:
            return height, width
    return None


def license_of(metadata: Metadata) -> str:
    """The model's licence, or an empty text."""
    return _cfg_value(metadata.get("license", "")[:_LONGEST_LICENSE])


def _described(head: BoxHead) -> dict[str, str]:
    """A head's section and keys. `lacks` is what else it needs, which a converted cfg cannot be given."""
    keys = _written(head.section.options, _head_keys(type(head)))
    if isinstance(head, Region) and (head.tree or not (head.softmax or head.dialect.region_raw)):
        keys["lacks"] = "a tree" if head.tree else "pjreddie's logistic classes"
    return {"section": head.sections[0], **keys, "classes": str(head.classes)}


def _head_keys(kind: type[BoxHead]) -> tuple[str, ...]:
    """Those that bear on its boxes, and how it was taught them. None of them names a file."""
    for_inference = [name for name, key in kind.keys.items() if not key.training and name != "tree"]
    return (*for_inference, "aligned_cells")


def _written(options: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, str]:
    return {key: options[key].value for key in keys if key in options}


def _taken(values: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, object]:
    return {key: _cfg_value(values[key]) for key in keys if key in values}


def _literal(text: str | None) -> Any:
    """pydn writes JSON, and Ultralytics writes Python's literals. Nothing is executed."""
    if text is None or len(text) > _LONGEST_LITERAL:
        return None
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
    return None


def _one_line(value: object) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value)).split())


def _cfg_value(value: object) -> str:
    """In a cfg, `#` and `;` start a comment."""
    return _one_line(value).replace("#", "%23").replace(";", ",")
