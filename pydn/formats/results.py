"""darknet's JSON of detections."""

import json
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from pydn.files.records import RecordFile, record_file


class Found(NamedTuple):
    """One object in the record of an image."""

    class_id: int
    name: str
    box: tuple[float, float, float, float]  # centre and size, as fractions of the image
    confidence: float
    track_id: int | None = None
    crossed: str | None = None  # the direction in which it has just crossed the line


def json_array(path: Path) -> AbstractContextManager[RecordFile]:
    """Open a file for an array of JSON records, laid out as darknet lays it out."""
    return record_file(path, "[\n", ", \n", "\n]")


def frame_record(
    frame_id: int, filename: str | None, objects: Iterable[Found], seconds: float | None = None
) -> str:
    """The record of one image. It is spaced as darknet spaces it, for scripts that read it line by line."""
    lines = ", \n".join(map(_object_record, objects))
    source = "" if filename is None else f' "filename":{_string(filename)}, \n'
    source += "" if seconds is None else f' "seconds":{seconds:.3f}, \n'
    return f'{{\n "frame_id":{frame_id}, \n{source} "objects": [ \n{lines}\n ] \n}}'


def _object_record(found: Found) -> str:
    x, y, width, height = found.box
    box = f'{{"center_x":{x:f}, "center_y":{y:f}, "width":{width:f}, "height":{height:f}}}'
    label = f'"class_id":{found.class_id}, "name":{_string(found.name)}'
    if found.track_id is not None:
        label += f', "track_id":{found.track_id}'
    if found.crossed:
        label += f', "crossed":{_string(found.crossed)}'
    return f'  {{{label}, "relative_coordinates":{box}, "confidence":{found.confidence:f}}}'


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
